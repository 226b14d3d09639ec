//! A cubin is an ELF file of machine code. One that was made with line information also has the PTX
//! that it came from, for debuggers. That is observed, and not documented.

use super::{field, lines, link, text};

pub const MAGIC: &[u8] = b"\x7fELF";
pub const HEADER_BYTES: usize = 64;
const SECTION_BYTES: usize = 64;

/// It ends with the table of its sections, or that of its segments.
pub fn size(header: &[u8]) -> Option<usize> {
    let end = |start, size, count| {
        field(header, start, 8)?.checked_add(field(header, size, 2)? * field(header, count, 2)?)
    };
    Some(end(32, 54, 56)?.max(end(40, 58, 60)?))
}

/// Each section's name and contents.
fn sections(cubin: &[u8]) -> Option<Vec<(String, &[u8])>> {
    let table = cubin.get(field(cubin, 40, 8)?..)?.get(..SECTION_BYTES * field(cubin, 60, 2)?)?;
    let contents = |section| cubin.get(field(section, 24, 8)?..)?.get(..field(section, 32, 8)?);
    let names = contents(table.chunks(SECTION_BYTES).nth(field(cubin, 62, 2)?)?)?;
    let named = |section| Some((text(names.get(field(section, 0, 4)?..)?), contents(section)?));
    Some(table.chunks(SECTION_BYTES).filter_map(named).collect())
}

pub fn ptx(cubin: &[u8]) -> Option<String> {
    let sections = sections(cubin)?;
    // A linked cubin has one for each of its parts.
    let texts = sections.iter().filter(|(name, _)| name.starts_with(".nv_debug_ptx_txt"));
    let texts: Vec<String> =
        texts.map(|(_, bytes)| String::from_utf8_lossy(bytes).replace('\0', "\n")).collect();
    let section = |name: &str| sections.iter().find(|it| it.0 == name).map(|it| it.1);
    let with_lines =
        |ptx| lines::restore(ptx, section(".nv_debug_line_sass")?, section(".debug_line")?);
    match &texts[..] {
        [] => None,
        [only] => with_lines(only).or(Some(only.clone())),
        _ => Some(link::join(&texts)),
    }
}

/// Each kernel's name, and the registers that each of its threads needs.
pub fn registers(cubin: &[u8]) -> Option<Vec<(String, u32)>> {
    const SIZED: u8 = 4;
    const REGISTER_COUNT: u8 = 0x2f;
    const SYMBOL_BYTES: usize = 24;
    let sections = sections(cubin)?;
    let section = |name: &str| sections.iter().find(|it| it.0 == name).map(|it| it.1);
    let (mut facts, mut counts) = (section(".nv.info")?, Vec::new());
    // Each fact has its form, its kind and 16 bits, which for one form are the size of what follows.
    while let &[form, kind, ..] = facts {
        if (form, kind) == (SIZED, REGISTER_COUNT) {
            let name_at = field(section(".symtab")?, SYMBOL_BYTES * field(facts, 4, 4)?, 4)?;
            counts.push((text(section(".strtab")?.get(name_at..)?), field(facts, 8, 4)? as u32));
        }
        facts = facts.get(4 + if form == SIZED { field(facts, 2, 2)? } else { 0 }..)?;
    }
    Some(counts)
}
