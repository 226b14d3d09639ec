//! The launcher of a kernel: a function of the same name on the host, which takes buffers, holds them
//! to the kernel's shapes, and works the grid out. The work is in the runtime's module `typed`.

use std::env;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned, ToTokens};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Expr, Result};

use crate::options::Instance;
use crate::passing::{Access, Form, Passing};
use crate::sides;
use crate::signature::{local, mention, refuse, Kernel, Parameter, Sides};

/// Whether the crate's build script has compiled its kernels, with `warplab_build`.
pub fn is_wanted() -> bool {
    env::var_os("WARPLAB_PROGRAM").is_some()
}

/// That PTX is the library's, and another target's kernel could be mistaken for a namesake in it.
pub fn require_library(name: &Ident) -> Result<()> {
    let is_library = env::var_os("CARGO_CRATE_NAME") == env::var_os("WARPLAB_LIBRARY");
    if is_library && env::var_os("CARGO_BIN_NAME").is_none() {
        return Ok(());
    }
    refuse(name, "only the library is compiled for the GPU: move this kernel to src/lib.rs")
}

/// A parameter of the kernel, as its launcher sees it.
struct Taken<'a> {
    parameter: &'a Parameter,
    number: usize,
    passing: Passing,
    /// If it is a side of a shape: the first buffer with that side, and the axis.
    read_from: Option<(&'a Parameter, usize)>,
}

pub fn launcher(kernel: &Kernel, instance: &Instance) -> Result<TokenStream> {
    let signature = &kernel.function.signature;
    let (definitions, _) = instance.definitions(&signature.generics)?;
    let mut all = Vec::new();
    for (number, parameter) in kernel.parameters.iter().enumerate() {
        let passing =
            Passing::of(parameter, &instance.concrete(&parameter.ty, &signature.generics)?);
        let read_from = sides::source_of(parameter, &kernel.parameters);
        all.push(Taken { parameter, number, passing, read_from });
    }
    let declared =
        all.iter().filter(|it| it.passing.form != Form::Shared && it.read_from.is_none());
    let declared = declared.map(|Taken { parameter: Parameter { name, .. }, passing, .. }| {
        let ty = passing.host_type();
        quote!(#name: #ty)
    });
    let proofs = all.iter().map(|it| &it.passing.proofs);
    let (block, sizes) = (block(&all), all.iter().filter_map(read_size));
    let checks =
        kernel.in_order_of_need()?.into_iter().map(|number| check_shape(&all[number], &all));
    let tiles = all.iter().filter_map(|it| cover(it, &all));
    let arguments = all.iter().map(pass);
    let buffers = all.iter().filter(|it| matches!(it.passing.form, Form::Buffer { .. }));
    let buffers = buffers.map(|it| it.parameter.name.unraw().to_string());

    let (docs, visibility) = (kernel.function.docs(), &kernel.function.visibility);
    let (name, symbol, unsafety) =
        (&instance.name, instance.name.unraw().to_string(), signature.unsafety);
    let (on, call, typed) = (Ident::new("on", Span::mixed_site()), call(), typed());
    let program = quote!(::core::include!(::core::env!("WARPLAB_PROGRAM")));
    Ok(quote! {
        #(#docs)*
        #[cfg(not(target_os = "cuda"))]
        #[allow(unused, unused_unsafe, clippy::all)]
        #visibility #unsafety fn #name<'stream>(
            #on: impl ::core::convert::Into<::warplab_runtime::Launching<'stream>>,
            #(#declared),*
        ) -> ::core::result::Result<(), ::warplab_runtime::Error> {
            static __KERNEL: #typed::Kernel = #typed::Kernel::new(#program, #symbol, &[#(#buffers),*]);
            #definitions
            #(#proofs)*
            let mut #call = #typed::Call::new(&__KERNEL, ::core::convert::Into::into(#on), #block)?;
            #(#sizes)*
            #(#checks)*
            #(#tiles)*
            #(#arguments)*
            // SAFETY: these are the entry's parameters, each buffer has its shape, and those that are
            // written are borrowed alone. That is all that the kit assumes of a host.
            unsafe { #call.launch() }
        }
    })
}

fn typed() -> TokenStream {
    quote!(::warplab_runtime::typed)
}

fn call() -> Ident {
    local("call", 0)
}

/// What to launch if neither the kernel nor the caller names a block.
fn block(all: &[Taken]) -> TokenStream {
    let writes_matrix = |it: &Taken| {
        let Parameter { per_warp, .. } = it.parameter;
        matches!(it.passing.form, Form::Buffer { access: Access::Tiled, .. })
            && it.parameter.rank() > 1
            && per_warp.is_none()
    };
    let sides = all.iter().map(|it| it.parameter.all_sides());
    let default = match block_dim_in(&quote!(#(#sides)*), all) {
        Some(_) => quote!(None),
        None if all.iter().any(writes_matrix) => quote!(Square),
        None => quote!(Row),
    };
    let typed = typed();
    quote!(#typed::DefaultBlock::#default)
}

fn block_dim_in(code: &TokenStream, all: &[Taken]) -> Option<Ident> {
    let is_shadowed = all.iter().any(|it| it.parameter.name == "block_dim");
    mention(code, &format_ident!("block_dim")).filter(|_| !is_shadowed)
}

/// A buffer's name and shape.
fn shaped(Parameter { name, .. }: &Parameter) -> TokenStream {
    let (typed, label) = (typed(), name.unraw().to_string());
    quote!(#typed::Shaped::of(#label, #name))
}

/// A vector's one side is its length, however many axes its buffer has.
fn axis(buffer: &Parameter, position: usize) -> TokenStream {
    let axis = match (buffer.rank(), position) {
        (1, _) => quote!(Length),
        (2, 0) => quote!(Rows),
        (2, _) => quote!(Columns),
        _ => quote!(Nth(#position)),
    };
    let typed = typed();
    quote!(#typed::Axis::#axis)
}

fn read_size(
    Taken { parameter: Parameter { name, ty, .. }, read_from, .. }: &Taken,
) -> Option<TokenStream> {
    let (buffer, position) = (*read_from)?;
    let (call, label) = (call(), name.unraw().to_string());
    let (shaped, axis) = (shaped(buffer), axis(buffer, position));
    Some(quote!(let #name: #ty = #call.size(#label, #shaped, #axis)?;))
}

/// Holds a buffer to its attributes, and keeps the shape that the kernel will see.
fn check_shape(Taken { parameter, number, passing, .. }: &Taken, all: &[Taken]) -> TokenStream {
    let access = match passing.form {
        Form::Buffer { access, .. } => access,
        _ => return quote!(),
    };
    let (call, shaped, shape) = (call(), shaped(parameter), local("shape", *number));
    if let (Some(sides), Some(strides)) = (&parameter.shape, &parameter.strides) {
        let (sides, strides) = (evaluate_all(sides, all), evaluate_all(strides, all));
        let (layout, is_written) = (local("layout", *number), access != Access::Read);
        return quote! {
            let #shape = #call.values(#sides)?;
            let #layout = ::kit::entry::Layout { shape: #shape, strides: #call.values(#strides)? };
            #call.require_strides(#shaped, [#shape, #layout.strides], #layout.span(), || {
                !#is_written || #layout.is_one_to_one()
            })?;
        };
    }
    let axes: Vec<_> = (0..parameter.rank()).map(|position| axis(parameter, position)).collect();
    let sides = parameter.shape.iter().flatten().map(|side| evaluate(side, all));
    let required =
        sides.zip(&axes).map(|(side, axis)| quote!(#call.require(#shaped, #axis, #side)?;));
    quote! {
        #(#required)*
        let #shape = [#(#shaped.along(#axes)),*];
    }
}

/// Makes the grid large enough for an output. An empty one has no tiles, whatever their sides.
fn cover(Taken { parameter, number, passing, .. }: &Taken, all: &[Taken]) -> Option<TokenStream> {
    if !matches!(passing.form, Form::Buffer { access: Access::Tiled, .. }) {
        return None;
    }
    let (call, label) = (call(), parameter.name.unraw().to_string());
    let (shape, cut) = (local("shape", *number), local("cut", *number));
    let by = |method: TokenStream| {
        let call = &call;
        move |sides: &Sides| {
            let sides = evaluate_all(sides, all);
            quote!(#call.#method(#sides)?)
        }
    };
    let made = parameter.cut(by(quote!(values)), by(quote!(tile_sides)));
    Some(quote! {
        if #shape.contains(&0) {
            #call.cover([0; 3]);
        } else {
            let #cut = #made;
            #call.require_window(#label, #shape, #cut.window)?;
            #call.cover(#cut.grid(#shape, #call.block()));
        }
    })
}

fn evaluate_all(sides: &Sides, all: &[Taken]) -> TokenStream {
    let sides = sides.iter().map(|side| evaluate(side, all));
    quote!([#(#sides),*])
}

/// A `Side`: its value, and for an error, its text and the buffers that it follows from.
fn evaluate(side: &Expr, all: &[Taken]) -> TokenStream {
    let (code, call, typed) = (side.to_token_stream(), call(), typed());
    let used = all.iter().filter(|it| mention(&code, &it.parameter.name).is_some());
    let mut variables: Vec<Ident> = used.clone().map(|it| it.parameter.name.clone()).collect();
    let stand_ins = used.clone().filter(|it| it.parameter.stands_for_its_shape()).map(|it| {
        let (name, shape) = (&it.parameter.name, local("shape", it.number));
        quote!(let #name = ::kit::entry::Shape(#shape);)
    });
    let sources = used.filter_map(|it| match it.passing.form {
        Form::Buffer { .. } => Some(shaped(it.parameter)),
        _ => it.read_from.map(|(buffer, _)| shaped(buffer)),
    });
    let block_dim = block_dim_in(&code, all).map(|name| {
        variables.push(name.clone());
        quote! {
            let #name = { let [x, y, z] = #call.block(); ::kit::thread::Dim3 { x, y, z } };
        }
    });
    let (text, value) = (sides::text(side), sides::checked(side, &variables));
    quote!(#typed::Side {
        text: #text,
        value: (|| { #(#stand_ins)* #block_dim ::core::option::Option::Some(#value) })(),
        sources: &[#(#sources),*],
    })
}

/// Adds what the entry takes for a parameter.
fn pass(Taken { parameter, number, passing, .. }: &Taken) -> TokenStream {
    let (call, Parameter { name, ty, strides, .. }) = (call(), parameter);
    match passing.form {
        Form::Shared => quote!(),
        Form::Value => {
            let element = &passing.element;
            quote_spanned!(ty.span()=> #call.value::<#element>(#name);)
        }
        Form::Buffer { .. } if parameter.is_read_by_tma() => {
            let (shape, layout) = (local("shape", *number), local("layout", *number));
            let layout = match strides {
                Some(_) => quote!(#layout),
                None => quote!(::kit::entry::Layout::row_major(#shape)),
            };
            quote!(#call.tensor_map(#name, [#shape, #layout.strides]);)
        }
        Form::Buffer { access, has_len, .. } => {
            let buffer = if access == Access::Read { quote!(input) } else { quote!(output) };
            let len = has_len.then(|| quote!(#call.value(#name.len());));
            quote!(#call.#buffer(#name); #len)
        }
    }
}
