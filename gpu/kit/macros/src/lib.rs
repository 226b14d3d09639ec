//! The attributes of the kit. `signature` and `options` read a kernel, and `entry` writes the
//! function that a GPU starts in.

mod entry;
mod options;
mod signature;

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
///
/// Options may use constants, and the function's own const parameters.
#[proc_macro_attribute]
pub fn kernel(options: TokenStream, function: TokenStream) -> TokenStream {
    let kernel = match syn::parse(function).and_then(Kernel::read) {
        Ok(kernel) => kernel,
        Err(mistake) => return mistake.into_compile_error().into(),
    };
    let entries = syn::parse(options)
        .and_then(|options: Options| entry::entries(&kernel, &options))
        .unwrap_or_else(syn::Error::into_compile_error);
    let Function { head, body, .. } = &kernel.function;
    let signature = &kernel.function.signature;
    quote! {
        #[inline(always)]
        #[allow(clippy::too_many_arguments)]
        #head #signature #body
        #entries
    }
    .into()
}

/// Keeps a function's body from any compiler but the GPU's. Elsewhere it is only there to be checked
/// against, and panics if it is called.
#[proc_macro_attribute]
pub fn gpu_only(_: TokenStream, function: TokenStream) -> TokenStream {
    let Function { head, signature, body } = parse_macro_input!(function);
    quote! {
        #[cfg(target_os = "cuda")]
        #head #signature #body

        #[cfg(not(target_os = "cuda"))]
        #[allow(unused_variables, unused_mut)]
        #head #signature { ::core::panic!("this can only run on a GPU") }
    }
    .into()
}
