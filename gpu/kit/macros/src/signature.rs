//! What `#[kernel]` needs to know of a function.

use proc_macro2::{Ident, Spacing, Span, TokenStream, TokenTree};
use quote::{format_ident, quote, ToTokens};
use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::{
    parse_quote, Attribute, Error, Expr, ExprRange, FnArg, GenericArgument, Pat, PatIdent, PatType,
    PathArguments, PathSegment, RangeLimits, Result, ReturnType, Signature, Token, Type,
    Visibility,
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
    /// Without `#[shape]` and its like, which the compiler does not know.
    pub function: Function,
    pub parameters: Vec<Parameter>,
}

pub struct Parameter {
    pub name: Ident,
    pub ty: Type,
    pub shape: Option<Sides>,
    pub strides: Option<Sides>,
    /// The first index along each axis, and then one past the last.
    pub window: Option<[Sides; 2]>,
    pub tile: Option<Sides>,
    pub per_warp: Option<Sides>,
    pub per_thread: Option<Sides>,
    pub raster: Option<Sides>,
    pub bottom_up: Option<Sides>,
    /// Marked so, since its type is an alias.
    pub is_shared: bool,
}

pub type Sides = Punctuated<Expr, Token![,]>;

impl Kernel {
    pub fn read(mut function: Function) -> Result<Self> {
        let signature = &mut function.signature;
        // Two arrays of one lifetime would have one type, and threads could then mix them up.
        if let Some(lifetime) = signature.generics.lifetimes().next() {
            return refuse(
                lifetime,
                "a kernel's lifetimes have to be left unnamed; two shared arrays swap roles \
                with `(read, written) = sync_and_swap(read, written)`",
            );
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
        let all_sides = parameters.iter().map(Parameter::all_sides);
        let all_sides = quote!(#(#all_sides)*);
        for (input, parameter) in signature.inputs.iter_mut().zip(&parameters) {
            if let (FnArg::Typed(input), Some(_)) = (input, mention(&all_sides, &parameter.name)) {
                input.attrs.push(parse_quote!(#[allow(unused_variables)]));
            }
        }
        Ok(Self { function, parameters })
    }

    /// The parameters' numbers, so that each comes after those that its shape and strides use.
    pub fn in_order_of_need(&self) -> Result<Vec<usize>> {
        let all = &self.parameters;
        let (mut ordered, mut rest): (Vec<_>, Vec<_>) =
            (0..all.len()).partition(|&number| all[number].shape.is_none());
        while let Some(&first) = rest.first() {
            let is_ready = |&number: &usize| {
                let Parameter { shape, strides, .. } = &all[number];
                rest.iter()
                    .all(|&other| mention(&quote!(#shape #strides), &all[other].name).is_none())
            };
            match rest.iter().position(is_ready) {
                Some(ready) => ordered.push(rest.remove(ready)),
                None => {
                    let cure =
                        "give one a parameter of its own, as in `#[shape(n)]` with `n: usize`";
                    return refuse(
                        &all[first].name,
                        format!("this shape goes round in a circle: {cure}"),
                    );
                }
            }
        }
        Ok(ordered)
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
        let window = take_sides(attributes, "window")?.map(|ranges| corners(&name, &ranges));
        Ok(Self {
            shape: take_sides(attributes, "shape")?,
            strides: take_sides(attributes, "strides")?,
            window,
            tile: take_sides(attributes, "tile")?,
            per_warp: take_sides(attributes, "per_warp")?,
            per_thread: take_sides(attributes, "per_thread")?,
            raster: take_sides(attributes, "raster")?,
            bottom_up: take_sides(attributes, "bottom_up")?,
            is_shared: take(attributes, "shared").is_some(),
            name,
            ty,
        })
    }

    /// The attributes that say who owns what, by name.
    pub fn cuts(&self) -> [(&'static str, Option<&Sides>); 4] {
        [
            ("window", self.window.as_ref().map(|[start, _]| start)),
            ("tile", self.tile.as_ref()),
            ("per_warp", self.per_warp.as_ref()),
            ("per_thread", self.per_thread.as_ref()),
        ]
    }

    /// The code of all its attributes.
    pub fn all_sides(&self) -> TokenStream {
        let Self { shape, strides, tile, per_warp, per_thread, raster, bottom_up, .. } = self;
        let window = self.window.iter().flatten();
        quote!(#shape, #strides, #(#window,)* #tile, #per_warp, #per_thread, #raster, #bottom_up,)
    }

    /// The kit's `Cut`, given the code for a corner of a window, and for the sides of a part.
    pub fn cut(
        &self,
        corner: impl Fn(&Sides) -> TokenStream,
        part: impl Fn(&Sides) -> TokenStream,
    ) -> TokenStream {
        let optional = |value: Option<TokenStream>| match value {
            Some(value) => quote!(::core::option::Option::Some(#value)),
            None => quote!(::core::option::Option::None),
        };
        let window = optional(self.window.as_ref().map(|[start, end]| {
            let (start, end) = (corner(start), corner(end));
            quote!([#start, #end])
        }));
        let [tile, per_warp, per_thread] = [&self.tile, &self.per_warp, &self.per_thread]
            .map(|sides| optional(sides.as_ref().map(&part)));
        quote!(::kit::entry::Cut { window: #window, tile: #tile, per_warp: #per_warp, per_thread: #per_thread })
    }

    /// How many axes it has, if it is a buffer.
    pub fn rank(&self) -> usize {
        self.shape.as_ref().map_or(1, Sides::len)
    }

    /// Whether its type is written `name<T, ...>`, for one of these names.
    pub fn is_one_of(&self, names: &[&str]) -> bool {
        names.iter().any(|name| generic(name, &self.ty).is_some())
    }

    pub fn is_shared_memory(&self) -> bool {
        self.is_shared || self.is_one_of(&["Shared", "Tile", "SwizzledTile", "Pipeline", "Reducer"])
    }

    pub fn is_read_by_tma(&self) -> bool {
        self.is_one_of(&["TmaTensor"])
    }

    /// Whether in other sides its name stands for the kit's `Shape`. A slice stands for itself.
    pub fn stands_for_its_shape(&self) -> bool {
        let is_bare = matches!(self.ty, Type::Reference(_) | Type::Ptr(_));
        !is_bare && (self.shape.is_some() || self.is_one_of(&["Output", "TensorOutput", "Scatter"]))
    }
}

/// From `#[window(position, 2.., ..)]`, in which an index is a range of one.
fn corners(output: &Ident, ranges: &Sides) -> [Sides; 2] {
    let along = |(axis, range): (usize, &Expr)| -> (Expr, Expr) {
        let ExprRange { start, limits, end, .. } = match range {
            Expr::Range(range) => range,
            index => return (index.clone(), parse_quote!((#index) + 1)),
        };
        let end = match (end, limits) {
            (Some(end), RangeLimits::HalfOpen(_)) => (**end).clone(),
            (Some(last), RangeLimits::Closed(_)) => parse_quote!((#last) + 1),
            (None, _) => parse_quote!(#output.shape()[#axis]),
        };
        (start.as_deref().cloned().unwrap_or(parse_quote!(0)), end)
    };
    let (start, end) = ranges.iter().enumerate().map(along).unzip();
    [start, end]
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

/// A type that is written `name<T, ...>`, and its `T`.
pub fn generic<'a>(name: &str, ty: &'a Type) -> Option<(&'a PathSegment, &'a Type)> {
    let segment = last_segment(ty).filter(|segment| segment.ident == name)?;
    generic_arguments(segment).find_map(|argument| match argument {
        GenericArgument::Type(element) => Some((segment, element)),
        _ => None,
    })
}

pub fn generic_arguments(segment: &PathSegment) -> impl Iterator<Item = &GenericArgument> {
    let generics = match &segment.arguments {
        PathArguments::AngleBracketed(generics) => Some(&generics.args),
        _ => None,
    };
    generics.into_iter().flatten()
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
