//! The usual mistakes in a signature, each refused with its cure.
//!
//! The compiler would refuse them too, but at length and in terms of the generated code. So nothing
//! rests on these checks, and they need not see through an alias.

use syn::{Expr, ExprLit, GenericArgument, Lit, Result, Type};

use crate::signature::{bare, generic_arguments, last_segment, refuse, Kernel, Parameter};

const INPUTS: [&str; 3] = ["Matrix", "Tensor", "TmaTensor"];
const TENSORS: [&str; 3] = ["Tensor", "TensorOutput", "TmaTensor"];

pub fn refuse_any(kernel: Kernel) -> Result<Kernel> {
    for parameter in &kernel.parameters {
        if let Some(cure) = in_type(parameter) {
            return refuse(&parameter.ty, cure);
        }
        if let Some(cure) = in_shape(parameter).or_else(|| in_cuts(parameter)) {
            return refuse(&parameter.name, cure);
        }
    }
    kernel.in_order_of_need()?;
    Ok(kernel)
}

fn in_type(parameter: &Parameter) -> Option<&'static str> {
    Some(match &parameter.ty {
        Type::Reference(reference) if reference.mutability.is_some() => {
            "a kernel cannot take `&mut`, which every thread would hold at once: take an `Output<T>`, \
             a `Scatter<T>` or `&[Atomic<T>]`, and the kit's types by value"
        }
        Type::Reference(reference) if matches!(bare(&reference.elem), Type::Array(_)) => {
            "a kernel cannot take a reference to an array: take it by value, or as `#[shape(N)] a: &[T]`"
        }
        Type::Tuple(tuple) if !tuple.elems.is_empty() => {
            "a kernel cannot take a tuple, whose layout is not fixed: take its fields one by one, or \
             a struct with `#[derive(DeviceCopy)]`"
        }
        _ if parameter.is_one_of(&["RegisterTile"]) => {
            "a `RegisterTile` is a warp's own, and no parameter: make it in the kernel, with `RegisterTile::zeros()`"
        }
        _ if parameter.is_one_of(&["Vec", "Box"]) => {
            "a kernel cannot take the host's memory: take `&[T]` to read a buffer, or `Output<T>` to write one"
        }
        _ => return None,
    })
}

fn in_shape(parameter: &Parameter) -> Option<String> {
    let (given, is_tensor) = (parameter.rank(), parameter.is_one_of(&TENSORS));
    let is_slice = matches!(parameter.ty, Type::Reference(_));
    let may_be_unshaped = parameter.is_one_of(&["TensorOutput"]) && parameter.strides.is_none();
    let arguments = last_segment(&parameter.ty).into_iter().flat_map(generic_arguments);
    let arguments: Vec<_> =
        arguments.filter(|it| !matches!(it, GenericArgument::Lifetime(_))).collect();
    let rank = match arguments.get(1) {
        Some(GenericArgument::Const(Expr::Lit(ExprLit { lit: Lit::Int(rank), .. }))) => {
            rank.base10_parse().ok()
        }
        _ => None,
    };
    Some(if parameter.is_one_of(&["Matrix", "MatrixOutput"]) && given != 2 {
        "a matrix needs `#[shape(rows, cols)]` in front of its name; for other axes take a `Tensor` or a `TensorOutput`".into()
    } else if (is_slice || parameter.is_one_of(&["Output", "Scatter"])) && given != 1 {
        "a vector's `#[shape]` is its length; for more axes take a `Tensor` or a `TensorOutput`"
            .into()
    } else if parameter.is_read_by_tma() && !(2..=4).contains(&given) {
        "a `TmaTensor` needs a `#[shape(...)]` in front of its name, with from 2 to 4 sides".into()
    } else if is_tensor && !(1..=4).contains(&given) {
        "a tensor has from 1 to 4 axes: merge two that are neighbours".into()
    } else if is_tensor && arguments.len() == 1 {
        format!("a tensor's type says how many axes it has, as in `<f32, {given}>`")
    } else if is_tensor
        && (rank.unwrap_or(given) != given || parameter.shape.is_none() && !may_be_unshaped)
    {
        "a tensor needs a `#[shape(...)]` in front of its name, with one side for each axis".into()
    } else if parameter.is_shared_memory() && parameter.shape.is_some() {
        "shared memory has its size in its type, as in `Shared<f32, 256>`: leave `#[shape]` out"
            .into()
    } else if parameter.strides.is_some() && is_not_a_tensor(parameter) {
        "only a `Tensor` or a `TensorOutput` can have `#[strides]`".into()
    } else if parameter.strides.as_ref()?.len() != given || parameter.shape.is_none() {
        "`#[strides]` needs one stride for each side of a `#[shape]`".into()
    } else {
        return None;
    })
}

fn in_cuts(parameter: &Parameter) -> Option<String> {
    let rank = parameter.rank();
    let is_unowned = matches!(parameter.ty, Type::Reference(_) | Type::Ptr(_))
        || parameter.is_one_of(&INPUTS)
        || parameter.is_one_of(&["Scatter"])
        || parameter.is_shared_memory();
    if matches!(&parameter.raster, Some(height) if height.len() != 1 || is_unowned || rank < 2) {
        let cure = "`#[raster(8)]` has one height, and goes on a `MatrixOutput`, or a `TensorOutput` of several axes";
        return Some(cure.into());
    }
    let can_go_up = !is_unowned && !is_not_a_tensor(parameter) && rank >= 2;
    if matches!(&parameter.bottom_up, Some(band) if band.len() != 1 || !can_go_up) {
        let cure = "`#[bottom_up(8)]` has one number, and goes on a `TensorOutput` of several axes";
        return Some(cure.into());
    }
    parameter.cuts().into_iter().find_map(|(name, sides)| {
        Some(if sides.is_some() && is_unowned {
            format!("`#[{name}]` says who owns an output's elements, and these have no owners: leave it out")
        } else if sides?.len() != rank {
            format!("`#[{name}]` needs one entry for each axis, and this output has {rank}")
        } else if name != "tile" && is_not_a_tensor(parameter) {
            format!("for `#[{name}]`, make this a `TensorOutput<T, {rank}>`")
        } else {
            return None;
        })
    })
}

fn is_not_a_tensor(parameter: &Parameter) -> bool {
    matches!(parameter.ty, Type::Reference(_) | Type::Ptr(_))
        || parameter.is_one_of(&["Matrix", "MatrixOutput", "Output", "Scatter"])
}
