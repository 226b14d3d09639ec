//! What `#[kernel]` needs to know of a function.

use proc_macro2::{Ident, Spacing, Span, TokenStream, TokenTree};
use quote::{format_ident, quote, ToTokens};
use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::{
    parse_quote, Attribute, Error, Expr, FnArg, Pat, PatIdent, PatType, PathSegment, Result,
    ReturnType, Signature, Token, Type, Visibility,
};

pub struct Function {
    pub attributes: Vec<Attribute>,
    pub visibility: Visibility,
    pub signature: Signature,
    /// Not parsed, so it may use any syntax that the compiler knows.
    pub body: TokenStream,
}

impl Parse for Function {
    fn parse(input: ParseStream) -> Result<Self> {
        let (attributes, visibility) = (Attribute::parse_outer(input)?, input.parse()?);
        Ok(Self { attributes, visibility, signature: input.parse()?, body: input.parse()? })
    }
}

impl Function {
    /// Its attributes and visibility.
    pub fn head(&self) -> TokenStream {
        let Self { attributes, visibility, .. } = self;
        quote!(#(#attributes)* #visibility)
    }

    pub fn docs(&self) -> impl Iterator<Item = &Attribute> {
        self.attributes.iter().filter(|attribute| attribute.path().is_ident("doc"))
    }
}

pub struct Kernel {
    /// Without `#[shape]`, `#[tile]` and `#[shared]`, which the compiler does not know.
    pub function: Function,
    pub parameters: Vec<Parameter>,
}

pub struct Parameter {
    pub name: Ident,
    pub ty: Type,
    pub shape: Option<Sides>,
    pub tile: Option<Sides>,
    /// Marked so, since its type is an alias.
    pub is_shared: bool,
}

pub type Sides = Punctuated<Expr, Token![,]>;

impl Kernel {
    pub fn read(mut function: Function) -> Result<Self> {
        let signature = &mut function.signature;
        // Two arrays of one lifetime would have one type, and threads could then mix them up.
        if let Some(lifetime) = signature.generics.lifetimes().next() {
            return refuse(lifetime, "a kernel's lifetimes have to be left unnamed");
        }
        if let ReturnType::Type(arrow, _) = signature.output {
            return refuse(arrow, "a kernel returns nothing: give it an `Output` to write to");
        }
        if let Some(keyword) = signature.asyncness {
            return refuse(keyword, "a kernel cannot be `async`");
        }
        let parameters: Vec<_> =
            signature.inputs.iter_mut().map(Parameter::read).collect::<Result<_>>()?;

        // A size that only a shape uses is not unused.
        let all_sides = parameters.iter().flat_map(|each| each.shape.iter().chain(&each.tile));
        let all_sides = quote!(#(#all_sides)*);
        for (input, parameter) in signature.inputs.iter_mut().zip(&parameters) {
            if let (FnArg::Typed(input), Some(_)) = (input, mention(&all_sides, &parameter.name)) {
                input.attrs.push(parse_quote!(#[allow(unused_variables)]));
            }
        }
        Ok(Self { function, parameters })
    }
}

impl Parameter {
    fn read(input: &mut FnArg) -> Result<Self> {
        const FORM: &str = "a kernel's parameter is written `name: Type`";
        let (attributes, name, ty) = match input {
            FnArg::Typed(PatType { attrs, pat, ty, .. }) => match &**pat {
                Pat::Ident(PatIdent { ident, by_ref: None, subpat: None, .. }) => {
                    (attrs, ident.clone(), bare(ty).clone())
                }
                other => return refuse(other, FORM),
            },
            receiver => return refuse(receiver, FORM),
        };
        let (shape, tile) = (take_sides(attributes, "shape")?, take_sides(attributes, "tile")?);
        if shape.is_none() && is_matrix(&ty) {
            return refuse(name, "a matrix needs `#[shape(rows, cols)]` in front of its name");
        }
        let is_shared = take(attributes, "shared").is_some();
        Ok(Self { name, ty, shape, tile, is_shared })
    }
}

/// Removes the first attribute of this name. The compiler refuses a second.
fn take(attributes: &mut Vec<Attribute>, name: &str) -> Option<Attribute> {
    let found = attributes.iter().position(|attribute| attribute.path().is_ident(name));
    found.map(|at| attributes.remove(at))
}

fn take_sides(attributes: &mut Vec<Attribute>, name: &str) -> Result<Option<Sides>> {
    take(attributes, name).map(|it| it.parse_args_with(Sides::parse_terminated)).transpose()
}

/// Without the invisible brackets that `macro_rules!` puts around a `$type`.
pub fn bare(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => bare(&group.elem),
        _ => ty,
    }
}

pub fn last_segment(ty: &Type) -> Option<&PathSegment> {
    match bare(ty) {
        Type::Path(ty) => ty.path.segments.last(),
        _ => None,
    }
}

/// Only to give a plainer error than the compiler would, so an alias need not be seen through.
fn is_matrix(ty: &Type) -> bool {
    last_segment(ty).map_or(false, |last| {
        !last.arguments.is_empty() && (last.ident == "Matrix" || last.ident == "MatrixOutput")
    })
}

/// Where `code` uses a variable of this name, and not a field or a method.
pub fn mention(code: &TokenStream, name: &Ident) -> Option<Ident> {
    let (mut is_member, mut is_joined) = (false, false);
    for token in code.clone() {
        match &token {
            TokenTree::Ident(word) if word == name && !is_member => return Some(word.clone()),
            TokenTree::Group(group) => match mention(&group.stream(), name) {
                None => {}
                found => return found,
            },
            _ => {}
        }
        // A dot, but not the second of a range's two.
        (is_member, is_joined) = match token {
            TokenTree::Punct(mark) if mark.as_char() == '.' => {
                (!is_joined, mark.spacing() == Spacing::Joint)
            }
            _ => (false, false),
        };
    }
    None
}

/// A variable of generated code. It is hygienic, so no name that the user chooses can stand for it.
pub fn local(role: &str, number: usize) -> Ident {
    format_ident!("__{}_{}", role, number, span = Span::mixed_site())
}

pub fn refuse<T>(at: impl ToTokens, message: impl std::fmt::Display) -> Result<T> {
    Err(Error::new_spanned(at, message))
}
