//! Each rung as a bar, beside cuBLAS and the card's peak.

use anyhow::Result;
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::{BF16_RUNGS, CUBE_4096, CUDA_CORE_PEAK, F32_RUNGS, Run, TENSOR_CORE_PEAK};

const CUDA_CORES: RGBColor = RGBColor(0xd9, 0x77, 0x2b);
const TENSOR_CORES: RGBColor = RGBColor(0x1f, 0x77, 0xb4);
const CUBLAS: RGBColor = RGBColor(0x55, 0x5b, 0x63);
const PEAK: RGBColor = RGBColor(0xcf, 0xd4, 0xda);

const WIDTH: i32 = 820;
const LABEL_WIDTH: i32 = 230;
const BAR_PITCH: i32 = 24;

struct Bar {
    label: String,
    teraflops: f64,
    colour: RGBColor,
}

pub fn draw(run: &Run) -> Result<String> {
    let bar = |label: &str, teraflops, colour| Bar { label: label.into(), teraflops, colour };
    let panel = |rungs: &[&str], element, peak: Bar| -> Result<Vec<Bar>> {
        let mut bars = Vec::new();
        for &rung in rungs {
            let row = run.row(rung, element, &CUBE_4096)?;
            let (label, colour) = match element {
                _ if rung.ends_with("split") => (format!("{rung}, tensor cores"), TENSOR_CORES),
                "f32" => (rung.to_owned(), CUDA_CORES),
                _ => (rung.to_owned(), TENSOR_CORES),
            };
            bars.push(bar(&label, row.teraflops(row.seconds), colour));
        }
        let beside =
            run.row(if element == "f32" { "pipelined" } else { "wgmma" }, element, &CUBE_4096)?;
        bars.extend([bar("cuBLAS", beside.teraflops(beside.peer_seconds), CUBLAS), peak]);
        Ok(bars)
    };
    let panels = [
        (
            "f32",
            panel(&F32_RUNGS, "f32", bar("CUDA cores' peak (datasheet)", CUDA_CORE_PEAK, PEAK))?,
        ),
        (
            "bf16",
            panel(
                &BF16_RUNGS,
                "bf16",
                bar("tensor cores' peak (datasheet)", TENSOR_CORE_PEAK, PEAK),
            )?,
        ),
    ];

    let lines: usize = panels.iter().map(|(_, bars)| bars.len() + 2).sum();
    let mut svg = String::new();
    let size = (WIDTH as u32, (lines as u32 + 1) * BAR_PITCH as u32);
    let page = SVGBackend::with_string(&mut svg, size).into_drawing_area();
    page.fill(&WHITE)?;
    let mut y = BAR_PITCH;
    for (element, bars) in &panels {
        let title = format!("{element} product, 4096 cubed, TFLOP/s on an {}", run.device);
        write(&page, &title, (12, y), HPos::Left, FontStyle::Bold)?;
        let longest = bars.iter().map(|bar| bar.teraflops).fold(0.0, f64::max);
        for Bar { label, teraflops, colour } in bars {
            y += BAR_PITCH;
            let end =
                LABEL_WIDTH + (teraflops / longest * f64::from(WIDTH - LABEL_WIDTH - 60)) as i32;
            page.draw(&Rectangle::new([(LABEL_WIDTH, y - 9), (end, y + 9)], colour.filled()))?;
            write(&page, label, (LABEL_WIDTH - 8, y), HPos::Right, FontStyle::Normal)?;
            write(&page, &format!("{teraflops:.1}"), (end + 6, y), HPos::Left, FontStyle::Normal)?;
        }
        y += 2 * BAR_PITCH;
    }
    let note = "The splits gain from their algorithm and the tensor cores, not from the language.";
    write(&page, note, (12, y - BAR_PITCH + 6), HPos::Left, FontStyle::Italic)?;
    page.present()?;
    drop(page);
    Ok(svg)
}

fn write(
    page: &DrawingArea<SVGBackend, Shift>,
    text: &str,
    at: (i32, i32),
    align: HPos,
    style: FontStyle,
) -> Result<()> {
    let font = TextStyle::from(("sans-serif", 17, style).into_font());
    Ok(page.draw_text(text, &font.pos(Pos::new(align, VPos::Center)), at)?)
}
