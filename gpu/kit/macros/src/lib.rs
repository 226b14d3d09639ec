//! The attributes of the kit. `signature` and `options` read a kernel, and `slips` refuses the usual
//! mistakes. `entry` writes the function that
//! a GPU starts in, and `launcher` the one that the host calls, with `passing` and `sides`.

mod device_copy;
mod entry;
mod launcher;
mod options;
mod passing;
mod sides;
mod signature;
mod slips;

use proc_macro::TokenStream;
use quote::quote;
use syn::parse_macro_input;

use options::Options;
use signature::{Function, Kernel};

/// Makes a function a kernel. The kit's front page has an example, and lists the parameter types.
///
/// | option | meaning |
/// | --- | --- |
/// | `block = 256`, `block = (16, 16)` | the only block that the kernel runs on, which also lets loops over a block's share be unrolled |
/// | `most_threads = 1024` | in place of `block`: limits its registers, so that a block of this size can be launched |
/// | `blocks_at_once = 2` | limits its registers, so that this many blocks fit on an SM |
/// | `cluster = 2` | its blocks work in clusters of this many |
/// | `name(K = 32, T = f32)` | for a generic function: one kernel to make of it, under this name |
/// | `no_launcher` | leaves the function as it is on the host, so that other kernels can call it |
///
/// Options may use constants, and the function's own const parameters.
///
/// In a crate whose build script calls `warplab_build::kernels`, the host gets a launcher under each
/// kernel's name. The kit's front page says what that takes.
#[proc_macro_attribute]
pub fn kernel(options: TokenStream, function: TokenStream) -> TokenStream {
    let kernel = match syn::parse(function).and_then(Kernel::read).and_then(slips::refuse_any) {
        Ok(kernel) => kernel,
        Err(mistake) => return mistake.into_compile_error().into(),
    };
    let (head, Function { signature, body, .. }) = (kernel.function.head(), &kernel.function);
    let function = quote! {
        #[inline(always)]
        #[allow(clippy::too_many_arguments)]
        #head #signature #body
    };
    let expanded = Options::of(&kernel, options.into()).and_then(|options| {
        let entries = entry::entries(&kernel, &options)?;
        if options.has_no_launcher || !launcher::is_wanted() {
            return Ok(quote!(#function #entries));
        }
        launcher::require_library(&signature.ident)?;
        let launchers = options.instances.iter().map(|it| launcher::launcher(&kernel, it));
        let launchers = launchers.collect::<syn::Result<Vec<_>>>()?;
        // Where a launcher takes the function's name, that is still checked, in a scope of its own.
        let is_displaced = options.instances.iter().any(|it| it.name == signature.ident);
        let checked = quote!(#function #entries);
        let checked = if is_displaced { quote!(const _: () = { #checked };) } else { checked };
        Ok(quote!(#checked #(#launchers)*))
    });
    let refused = |mistake: syn::Error| {
        let mistake = mistake.into_compile_error();
        quote!(#function #mistake)
    };
    expanded.unwrap_or_else(refused).into()
}

/// Makes a struct `Pod`, so that it can be a kernel's parameter or a buffer's element, on both sides.
///
/// It has to be `Copy` and `#[repr(C)]`, with no padding. Its fields are numbers, arrays, and other
/// such structs. The kit's front page has an example.
#[proc_macro_derive(DeviceCopy)]
pub fn device_copy(item: TokenStream) -> TokenStream {
    device_copy::derive(parse_macro_input!(item))
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}

/// Keeps a function's body from any compiler but the GPU's. Elsewhere it is only there to be checked
/// against, and panics if it is called.
#[proc_macro_attribute]
pub fn gpu_only(_: TokenStream, function: TokenStream) -> TokenStream {
    let function: Function = parse_macro_input!(function);
    let (head, Function { signature, body, .. }) = (function.head(), &function);
    quote! {
        #[cfg(target_os = "cuda")]
        #head #signature #body

        #[cfg(not(target_os = "cuda"))]
        #[allow(unused_variables, unused_mut)]
        #head #signature { ::core::panic!("this can only run on a GPU") }
    }
    .into()
}
