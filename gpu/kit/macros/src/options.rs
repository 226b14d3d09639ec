//! What stands between the brackets of `#[kernel(...)]`.

use proc_macro2::{Group, Ident, TokenStream, TokenTree};
use quote::{quote, ToTokens};
use syn::parse::{Parse, ParseStream, Parser};
use syn::{parenthesized, parse_quote, Expr, GenericParam, Generics, Result, Token, Type};

use crate::signature::{refuse, Kernel};

#[derive(Default)]
pub struct Options {
    pub bounds: Vec<Bound>,
    pub instances: Vec<Instance>,
    pub has_no_launcher: bool,
}

/// A launch bound, such as `block = (16, 16)`. The kit's `entry` has a function of each one's name.
pub struct Bound {
    pub name: Ident,
    pub sides: [Expr; 3],
}

/// One kernel to make of a function, such as `small(K = 8)`.
pub struct Instance {
    pub name: Ident,
    /// Only the function's generics can tell which of these are types.
    pub values: TokenStream,
}

impl Parse for Options {
    fn parse(input: ParseStream) -> Result<Self> {
        let mut options = Self::default();
        while !input.is_empty() {
            let name: Ident = input.parse()?;
            if input.peek(syn::token::Paren) {
                let values;
                parenthesized!(values in input);
                options.instances.push(Instance { name, values: values.parse()? });
            } else if name == "no_launcher" {
                options.has_no_launcher = true;
            } else {
                options.add_bound(name, input)?;
            }
            if !input.is_empty() {
                input.parse::<Token![,]>()?;
            }
        }
        Ok(options)
    }
}

impl Options {
    /// A function that names no instance is its own one.
    pub fn of(kernel: &Kernel, written: TokenStream) -> Result<Self> {
        let mut options: Self = syn::parse2(written)?;
        if options.instances.is_empty() {
            let name = kernel.function.signature.ident.clone();
            options.instances.push(Instance { name, values: TokenStream::new() });
        }
        Ok(options)
    }

    fn add_bound(&mut self, name: Ident, input: ParseStream) -> Result<()> {
        let axes = match &*name.to_string() {
            "block" | "most_threads" | "cluster" => 3,
            "blocks_at_once" => 1,
            _ => {
                let forms = "`block = N`, `most_threads = N`, `blocks_at_once = N`, `cluster = N`";
                return refuse(name, format!("expected {forms} or `name(K = 32)`"));
            }
        };
        let sets_block = |name: &Ident| name == "block" || name == "most_threads";
        let mut earlier = self.bounds.iter().map(|bound| &bound.name);
        if let Some(rival) = earlier.find(|it| **it == name || sets_block(it) && sets_block(&name))
        {
            return refuse(name, format!("this kernel has `{rival}` already"));
        }
        input.parse::<Token![=]>()?;
        let given: Vec<Expr> = match input.parse()? {
            Expr::Tuple(tuple) => tuple.elems.into_iter().collect(),
            Expr::Paren(single) => vec![*single.expr],
            single => vec![single],
        };
        if let Some(extra) = given.get(axes) {
            return refuse(extra, format!("this is one side too many for `{name}`"));
        }
        let sides = [0, 1, 2].map(|axis| given.get(axis).cloned().unwrap_or(parse_quote!(1)));
        self.bounds.push(Bound { name, sides });
        Ok(())
    }
}

/// What an instance gives a generic parameter.
enum Value {
    Constant(Box<Type>, Box<Expr>),
    Type(Box<Type>),
}

impl Instance {
    /// From `K = 32, T = f32`: items that define `K` and `T`, and their names in the function's order.
    pub fn definitions(&self, generics: &Generics) -> Result<(TokenStream, Vec<Ident>)> {
        let items = self.read(generics)?.into_iter().map(|(name, value)| match value {
            Value::Constant(ty, value) => quote!(const #name: #ty = #value;),
            Value::Type(value) => quote!(type #name = #value;),
        });
        Ok((items.collect(), generics.params.iter().map(name_of).cloned().collect()))
    }

    /// A type of the function's signature, for where those items are not in scope.
    pub fn concrete(&self, ty: &Type, generics: &Generics) -> Result<Type> {
        let values = self.read(generics)?;
        syn::parse2(substitute(ty.to_token_stream(), &values.iter().collect::<Vec<_>>()))
    }

    fn read(&self, generics: &Generics) -> Result<Vec<(Ident, Value)>> {
        let read = |input: ParseStream| {
            let mut values = Vec::new();
            while !input.is_empty() {
                let name: Ident = input.parse()?;
                input.parse::<Token![=]>()?;
                let value = match generics.params.iter().find(|it| *name_of(it) == name) {
                    Some(GenericParam::Const(it)) => {
                        Value::Constant(it.ty.clone().into(), input.parse()?)
                    }
                    Some(_) => Value::Type(input.parse()?),
                    None => return refuse(&name, format!("the function has no generic `{name}`")),
                };
                values.push((name, value));
                input.parse::<Option<Token![,]>>()?;
            }
            Ok(values)
        };
        let values = read.parse2(self.values.clone())?;
        let mut names = generics.params.iter().map(name_of);
        if let Some(missing) = names.find(|name| values.iter().all(|(given, _)| given != *name)) {
            let example = format!("`#[kernel({}({missing} = ...))]`", self.name);
            let message =
                format!("give `{missing}` a value for each kernel to make, as in {example}");
            return refuse(&self.name, message);
        }
        Ok(values)
    }
}

/// One value may use the others.
fn substitute(code: TokenStream, values: &[&(Ident, Value)]) -> TokenStream {
    let replace = |token: TokenTree| match &token {
        TokenTree::Group(group) => {
            let mut new = Group::new(group.delimiter(), substitute(group.stream(), values));
            new.set_span(group.span());
            new.into_token_stream()
        }
        TokenTree::Ident(word) => {
            let (found, others): (Vec<&(Ident, Value)>, Vec<_>) =
                values.iter().copied().partition(|it| it.0 == *word);
            match found.first() {
                Some((_, Value::Constant(_, value))) => substitute(quote!({ #value }), &others),
                Some((_, Value::Type(value))) => substitute(quote!(#value), &others),
                None => token.into(),
            }
        }
        _ => token.into(),
    };
    code.into_iter().map(replace).collect()
}

fn name_of(generic: &GenericParam) -> &Ident {
    match generic {
        GenericParam::Const(constant) => &constant.ident,
        GenericParam::Type(ty) => &ty.ident,
        GenericParam::Lifetime(lifetime) => &lifetime.lifetime.ident,
    }
}
