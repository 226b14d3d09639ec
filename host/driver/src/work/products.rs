//! Works cuBLAS's products out on the CPU, in f64, and checks what they touch as a copy's bytes are.

use std::ops::Range;

use ndarray::{Array2, Axis, ShapeBuilder, Zip};
use warplab_sim::{Action, FaultKind};

use super::copies::{self, Place};
use super::order::{self, Job, Use};
use crate::report::Finding;
use crate::state::Process;
use crate::state::operations::{Claim, Side};
use crate::state::products::{Element, Factor, Matrix, Product, Starts};
use crate::status::{Result, Status};
use crate::wire;

/// A matrix as the product sees it, and the elements that nothing has written.
struct Operand {
    values: Array2<f64>,
    undefined: Vec<(usize, usize)>,
}

pub fn multiply(p: &mut Process, job: &mut Job, product: &Product) -> Result {
    let (mut uses, [a, b, c], shapes) = (Vec::new(), &product.a_b_c, product.shapes());
    let [alpha, beta] = product.alpha_beta.map(|factor| match factor {
        Factor::Known(value) => Ok(value),
        Factor::OnDevice(at, element) => {
            Ok(element.decode(&fetch(p, at, element.bytes(), &mut uses)?)[0])
        }
    });
    let (alpha, beta, [m, n, k]) = (alpha?, beta?, product.m_n_k.map(|it| it as usize));
    for index in 0..product.batch {
        let target = place(p, c, index, shapes[2], Action::Write, &mut uses)?;
        let (mut result, mut is_undefined) =
            (Array2::zeros((m, n)), Array2::from_elem((m, n), false));
        let mut culprit = None;
        // As in BLAS, what is multiplied by zero is not even read.
        if alpha != 0.0 && k > 0 {
            let mut operands = Vec::new();
            for (axis, matrix) in [a, b].into_iter().enumerate() {
                let source = place(p, matrix, index, shapes[axis], Action::Read, &mut uses)?;
                let Operand { values, undefined } = load(p, matrix, &source, shapes[axis])?;
                let mut spoilt: Vec<_> =
                    undefined.iter().map(|&(row, column)| [row, column][axis]).collect();
                spoilt.sort_unstable();
                spoilt.dedup();
                spoilt
                    .iter()
                    .for_each(|&line| is_undefined.index_axis_mut(Axis(axis), line).fill(true));
                culprit = culprit.or((!spoilt.is_empty()).then(|| source.name()));
                operands.push(values);
            }
            result = operands[0].dot(&operands[1]) * alpha;
        }
        if beta != 0.0 {
            let Operand { values, undefined } = load(p, c, &target, shapes[2])?;
            Zip::from(&mut result).and(&values).for_each(|sum, old| *sum += beta * old);
            undefined.iter().for_each(|&at| is_undefined[at] = true);
            culprit = culprit.or((!undefined.is_empty()).then(|| target.name()));
        }
        let spoilt = store(p, c, &target, &result, &is_undefined)?;
        if let Some((name, bytes)) = culprit.zip(spoilt) {
            report_undefined(p, &name, &target, bytes);
        }
    }
    let work = job.plain_work(p);
    order::account_for(p, job, &work, uses);
    Ok(())
}

fn on_device(address: u64, pitch: u64) -> Side {
    Side { address, claim: Claim::Device, pitch, rows: 0 }
}

fn fetch(p: &mut Process, address: u64, bytes: usize, uses: &mut Vec<Use>) -> Result<Vec<u8>> {
    let place = copies::place(p, on_device(address, 0), [bytes as u64, 1, 1], Action::Read)?;
    uses.extend(place.usage(Action::Read));
    place.load(p, address).map(|(bytes, _)| bytes)
}

/// One matrix of a batch. Each stored column is a row of the place.
fn place(
    p: &mut Process,
    matrix: &Matrix,
    index: u64,
    shape: [u64; 2],
    action: Action,
    uses: &mut Vec<Use>,
) -> Result<Place> {
    let (size, [rows, columns]) = (matrix.element.bytes() as u64, matrix.stored(shape));
    let address = match matrix.starts {
        Starts::Strided { first, stride } => {
            first.wrapping_add(stride.cast_unsigned().wrapping_mul(index * size))
        }
        Starts::Listed(list) => wire::words(&fetch(p, list.wrapping_add(8 * index), 8, uses)?)[0],
    };
    let place = copies::place(
        p,
        on_device(address, matrix.leading * size),
        [rows * size, columns, 1],
        action,
    )?;
    uses.extend(place.usage(action));
    Ok(place)
}

fn load(p: &mut Process, matrix: &Matrix, place: &Place, shape: [u64; 2]) -> Result<Operand> {
    let (mut values, mut undefined, size) = (Vec::new(), Vec::new(), matrix.element.bytes());
    for (column, address) in place.rows().enumerate() {
        let (bytes, gaps) = place.load(p, address)?;
        values.extend(matrix.element.decode(&bytes));
        let rows = gaps.into_iter().flat_map(|gap| gap.start / size..gap.end.div_ceil(size));
        undefined.extend(
            rows.map(|row| if matrix.is_transposed { (column, row) } else { (row, column) }),
        );
    }
    let shape = shape.map(|side| side as usize).set_f(!matrix.is_transposed);
    Ok(Operand {
        values: Array2::from_shape_vec(shape, values).map_err(|_| Status::UNKNOWN)?,
        undefined,
    })
}

/// Returns the addresses from the first undefined result to the last.
fn store(
    p: &mut Process,
    matrix: &Matrix,
    place: &Place,
    values: &Array2<f64>,
    is_undefined: &Array2<bool>,
) -> Result<Option<Range<u64>>> {
    let (axis, size) = (Axis(usize::from(!matrix.is_transposed)), Element::bytes(matrix.element));
    let mut spoilt = None::<Range<u64>>;
    let columns = values.axis_iter(axis).zip(is_undefined.axis_iter(axis));
    for (address, (values, is_undefined)) in place.rows().zip(columns) {
        place.store(p, address, &matrix.element.encode(values.iter().copied()))?;
        for (at, _) in (address..).step_by(size).zip(is_undefined).filter(|it| *it.1) {
            p.simulator.mark_unwritten(at, size);
            spoilt.get_or_insert(at..at).end = at + size as u64;
        }
    }
    Ok(spoilt)
}

/// As with a kernel's, undefined results in device memory do no harm until they are read back.
fn report_undefined(p: &mut Process, name: &str, target: &Place, bytes: Range<u64>) {
    let deed = format!("multiplies elements of `{name}` that nothing has written");
    let cure = "fill A and B first, and C too unless beta is 0; check the sizes and the leading dimensions, as cuBLAS stores columns";
    let mistake = p.reporter.mistake(FaultKind::Uninitialised, &deed, "", cure);
    match p.allocations.holding(bytes.start).filter(|_| target.is_on_device()) {
        Some(allocation) => {
            let (fault, calls) = (mistake.fault, mistake.calls);
            let finding = Finding { fault, is_warning: false, calls, kernel: None, times: 1 };
            p.latent.insert(allocation.start, (bytes, finding));
        }
        None => p.reporter.fault(mistake),
    }
}
