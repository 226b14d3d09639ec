//! `#[derive(DeviceCopy)]`: a struct that has the same bytes on the host and on a GPU.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Attribute, Item, ItemStruct, MetaList, Result, Type};

use crate::signature::{bare, mention, refuse};

pub fn derive(item: Item) -> Result<TokenStream> {
    let ItemStruct { attrs, ident: name, generics, fields, .. } = match item {
        Item::Struct(it) => it,
        other => {
            return refuse(other, "only a struct can be `DeviceCopy`: pass a choice as a `u32`")
        }
    };
    if !generics.params.is_empty() {
        return refuse(
            generics,
            "a `DeviceCopy` struct cannot be generic: write one for each type",
        );
    }
    if !attrs.iter().any(fixes_layout) {
        let cause = "two compilers may order its fields differently";
        return refuse(&name, format!("put `#[repr(C)]` on `{name}`: without it, {cause}"));
    }
    let types: Vec<&Type> = fields.iter().map(|field| &field.ty).collect();
    let fields = types.iter().map(|ty| {
        let ty = element(ty);
        quote_spanned!(ty.span()=> ::kit::entry::require_field::<#ty>();)
    });
    let padded = format!(
        "`{name}` has padding, whose bytes cannot be copied: put its widest fields first, and fill \
         what is left with a field such as `_padding: [u8; 4]`"
    );
    let is_unpadded =
        quote!(::core::mem::size_of::<#name>() == 0 #(+ ::core::mem::size_of::<#types>())*);
    let unpadded = quote_spanned!(name.span()=> ::core::assert!(#is_unpadded, #padded));
    Ok(quote! {
        #[allow(clippy::identity_op)]
        const _: () = {
            #(#fields)*
            #unpadded;
        };
        // SAFETY: any bits are a value of each field, and the struct is its fields and nothing else.
        unsafe impl ::kit::bytemuck::Zeroable for #name {}
        // SAFETY: as above, and its layout is fixed.
        unsafe impl ::kit::bytemuck::Pod for #name {}
    })
}

fn fixes_layout(attribute: &Attribute) -> bool {
    let has =
        |list: &MetaList, word: &str| mention(&list.tokens, &format_ident!("{}", word)).is_some();
    let list = attribute.meta.require_list().ok().filter(|list| list.path.is_ident("repr"));
    list.map_or(false, |list| has(list, "C") || has(list, "transparent"))
}

/// An array of any length is plain data if its elements are, though `bytemuck` lists only some lengths.
fn element(ty: &Type) -> &Type {
    match bare(ty) {
        Type::Array(array) => element(&array.elem),
        ty => ty,
    }
}
