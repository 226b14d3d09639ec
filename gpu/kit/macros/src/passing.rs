//! What a launcher takes for each of a kernel's parameters.
//!
//! This goes by how a type is written, so that a launcher's signature reads plainly in docs and errors.
//! A type that only looks like one of the kit's fails the launcher's `proofs`.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned, ToTokens};
use syn::spanned::Spanned;
use syn::Type;

use crate::signature::{bare, generic, last_segment, Parameter};

pub struct Passing {
    pub form: Form,
    /// On the host: the type of the value, or of the buffer's elements.
    pub element: TokenStream,
    /// Statements that compile only if the type is what it was taken for.
    pub proofs: TokenStream,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Value,
    /// Shared memory, for which the host passes nothing.
    Shared,
    Buffer {
        access: Access,
        /// None if any number will do.
        axes: Option<usize>,
        has_len: bool,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    /// Any thread may write any element.
    Update,
    /// Each block writes its own tiles, so this says how many blocks there have to be.
    Tiled,
}

impl Passing {
    /// `ty` is the parameter's type, with the values of an instance in place of generics.
    pub fn of(parameter: &Parameter, ty: &Type) -> Self {
        let buffer = |access, has_len| {
            let axes =
                Some(parameter.rank()).filter(|&rank| rank > 1 && parameter.strides.is_none());
            Form::Buffer { access, axes, has_len }
        };
        let is_unshaped = parameter.shape.is_none();
        let mut proofs = TokenStream::new();
        let mut kits = |name| element_of(name, ty, &mut proofs);
        let (form, element) = if parameter.is_shared_memory() {
            proofs.extend(quote_spanned! {ty.span()=>
                let _: <#ty as ::kit::entry::Parameter<()>>::First = ();
            });
            (Form::Shared, ty)
        } else if let Some(element) = kits("Matrix").or_else(|| kits("Tensor")) {
            (buffer(Access::Read, true), element)
        } else if let Some(element) = kits("TmaTensor") {
            (buffer(Access::Read, false), element)
        } else if let Some(element) = kits("MatrixOutput") {
            (buffer(Access::Tiled, false), element)
        } else if let Some(element) = kits("TensorOutput") {
            (buffer(Access::Tiled, true), element)
        } else if let Some(element) = kits("Scatter") {
            (buffer(Access::Update, is_unshaped), element)
        } else if let Some(element) = kits("Output") {
            (buffer(Access::Tiled, is_unshaped), element)
        } else if let Some((element, access)) = pointee(ty) {
            let has_len = is_unshaped && matches!(bare(ty), Type::Reference(_));
            match element_of("Atomic", element, &mut proofs) {
                Some(number) => (buffer(Access::Update, has_len), number),
                None => (buffer(access, has_len), element),
            }
        } else {
            (Form::Value, ty)
        };
        Self { form, element: on_the_host(element, &mut proofs), proofs }
    }

    /// The type of the launcher's parameter.
    pub fn host_type(&self) -> TokenStream {
        let (element, ndarray) = (&self.element, quote!(::warplab_runtime::ndarray));
        let (access, axes) = match self.form {
            Form::Buffer { access, axes, .. } => (access, axes),
            _ => return element.clone(),
        };
        let mutability = (access != Access::Read).then(|| quote!(mut));
        let axes = match axes.map(|count| format_ident!("Ix{}", count)) {
            Some(fixed) => quote!(#ndarray::#fixed),
            None => quote!(impl #ndarray::Dimension),
        };
        quote!(&#mutability ::warplab_runtime::BufferRef<#element, #axes>)
    }
}

/// The `T` of `name<T, ...>`, which has to be the kit's.
fn element_of<'a>(name: &str, ty: &'a Type, proofs: &mut TokenStream) -> Option<&'a Type> {
    let (segment, element) = generic(name, ty)?;
    proofs.extend(same_type(ty, quote!(::kit::#segment)));
    Some(element)
}

/// The `T` of `&[T]`, `*const T` or `*mut T`.
fn pointee(ty: &Type) -> Option<(&Type, Access)> {
    match bare(ty) {
        Type::Reference(reference) => match bare(&reference.elem) {
            Type::Slice(slice) => Some((&slice.elem, Access::Read)),
            _ => None,
        },
        Type::Ptr(pointer) if pointer.mutability.is_some() => Some((&pointer.elem, Access::Update)),
        Type::Ptr(pointer) => Some((&pointer.elem, Access::Read)),
        _ => None,
    }
}

/// The kit's 16-bit floats are `half`'s there, as in the buffers of the built-in operations.
fn on_the_host(ty: &Type, proofs: &mut TokenStream) -> TokenStream {
    let name = last_segment(ty).map(|segment| &segment.ident);
    let half = match name {
        Some(name) if name == "Bf16" => quote!(::warplab_runtime::bf16),
        Some(name) if name == "F16" => quote!(::warplab_runtime::f16),
        Some(name) if name == "Bf16x2" => quote!([::warplab_runtime::bf16; 2]),
        Some(name) if name == "F16x2" => quote!([::warplab_runtime::f16; 2]),
        _ => return ty.to_token_stream(),
    };
    proofs.extend(same_type(ty, quote!(::kit::#name)));
    half
}

fn same_type(ty: &Type, other: TokenStream) -> TokenStream {
    quote_spanned!(ty.span()=> let _: fn(#ty) = |_: #other| {};)
}
