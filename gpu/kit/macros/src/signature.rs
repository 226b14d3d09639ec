//! What `#[kernel]` needs to know of a function.

use proc_macro::{Delimiter, Group, Ident, TokenStream, TokenTree};

use crate::tokens::{angle, code, is, join, mentions, split, Mistake, Tokens};

pub struct Signature {
    pub name: Ident,
    pub parameters: Vec<Parameter>,
    /// The whole function, without `#[shape]` and `#[tile]`.
    pub function: TokenStream,
    generics: Vec<Tokens>,
}

pub struct Parameter {
    pub name: Ident,
    pub ty: Tokens,
    pub shape: Option<Vec<Tokens>>,
    pub tile: Option<Vec<Tokens>>,
    /// As the compiler should see it.
    plain: TokenStream,
}

impl Signature {
    pub fn read(function: TokenStream) -> Result<Self, Mistake> {
        let mut tokens: Tokens = function.into_iter().collect();
        let start = tokens.iter().position(|token| is(token, "fn"));
        let (start, name) = match start.and_then(|start| Some((start + 2, tokens.get(start + 1)?)))
        {
            Some((start, TokenTree::Ident(name))) => (start, name.clone()),
            _ => return Err(Mistake::at(&tokens[0], "only a function can be a kernel")),
        };
        let (mut at, mut depth) = (start, 0);
        let list = loop {
            match tokens.get(at) {
                Some(TokenTree::Group(list)) if depth == 0 => break list.clone(),
                Some(token) => depth += angle(tokens.get(at - 1), token),
                None => {
                    return Err(Mistake::at(&tokens[start - 1], "expected a list of parameters"))
                }
            }
            at += 1;
        };
        let generics = split(tokens.get(start + 1..at - 1).unwrap_or_default().to_vec(), true);
        // Two arrays of one lifetime would have one type, and threads could then mix them up.
        if let Some(lifetime) = generics.iter().find(|generic| is(&generic[0], "'")) {
            return Err(Mistake::at(&lifetime[0], "a kernel's lifetimes have to be left unnamed"));
        }
        if let Some(arrow) = tokens.get(at + 1).filter(|token| is(token, "-")) {
            return Err(Mistake::at(
                arrow,
                "a kernel returns nothing: give it an `Output` to write to",
            ));
        }

        let parameters: Vec<_> = split(list.stream(), true)
            .iter()
            .map(|each| Parameter::read(each))
            .collect::<Result<_, _>>()?;
        let sides: Vec<Tokens> = parameters
            .iter()
            .flat_map(|each| each.shape.iter().chain(&each.tile))
            .flatten()
            .cloned()
            .collect();
        let kept = join(parameters.iter().map(|each| {
            let excuse =
                if mentions(&sides, &each.name) { "#[allow(unused_variables)]" } else { "" };
            join([code(excuse), each.plain.clone(), code(",")])
        }));
        let mut stripped = Group::new(Delimiter::Parenthesis, kept);
        stripped.set_span(list.span());
        tokens[at] = stripped.into();
        Ok(Self { name, parameters, function: join(tokens), generics })
    }

    /// From `K = 32, T = f32`: items that define `K` and `T`, and the function's generic arguments.
    pub fn instantiate(
        &self,
        entry: &Ident,
        values: TokenStream,
    ) -> Result<(TokenStream, TokenStream), Mistake> {
        let values = split(values, false);
        let (mut definitions, mut arguments) = (TokenStream::new(), TokenStream::new());
        for generic in &self.generics {
            let is_const = is(&generic[0], "const");
            let name = &generic[usize::from(is_const)];
            let value = values.iter().find(|value| is(&value[0], &name.to_string())).ok_or_else(|| {
                let message = format!("give `{name}` a value for each kernel to make, as in `#[kernel({entry}({name} = ...))]`");
                Mistake::at(&entry.clone().into(), message)
            })?;
            let head = if is_const {
                join(generic.clone())
            } else {
                join([code("type"), name.clone().into()])
            };
            definitions.extend([head, join(value[1..].to_vec()), code(";")]);
            arguments.extend([name.clone().into(), code(",")]);
        }
        Ok((definitions, arguments))
    }
}

impl Parameter {
    fn read(mut written: &[TokenTree]) -> Result<Self, Mistake> {
        let (first, mut shape, mut tile, mut plain) = (&written[0], None, None, TokenStream::new());
        while let [hash @ TokenTree::Punct(_), TokenTree::Group(attribute), rest @ ..] = written {
            match &attribute.stream().into_iter().collect::<Tokens>()[..] {
                [key, TokenTree::Group(sides)] if is(key, "shape") => {
                    shape = Some(split(sides.stream(), false))
                }
                [key, TokenTree::Group(sides)] if is(key, "tile") => {
                    tile = Some(split(sides.stream(), false))
                }
                _ => plain.extend([hash.clone(), attribute.clone().into()]),
            }
            written = rest;
        }
        plain.extend(written.to_vec());
        match &written[usize::from(written.first().map_or(false, |token| is(token, "mut")))..] {
            [name, _, ty @ ..] if shape.is_none() && is_matrix(ty) => {
                Err(Mistake::at(name, "a matrix needs `#[shape(rows, cols)]` in front of its name"))
            }
            [TokenTree::Ident(name), colon, ty @ ..]
                if is(colon, ":") && !is(&written[0], "_") && !ty.is_empty() =>
            {
                Ok(Self { name: name.clone(), ty: ty.to_vec(), shape, tile, plain })
            }
            _ => Err(Mistake::at(first, "a kernel's parameter is written `name: Type`")),
        }
    }

    pub fn ident(&self) -> TokenStream {
        TokenTree::from(self.name.clone()).into()
    }

    /// Whether it is a reference or a pointer.
    pub fn is_address(&self) -> bool {
        is(&self.ty[0], "&") || is(&self.ty[0], "*")
    }
}

/// Only to give a plainer error than the compiler would, so an alias need not be seen through.
fn is_matrix(ty: &[TokenTree]) -> bool {
    matches!(ty, [name, open, ..] if is(open, "<") && (is(name, "Matrix") || is(name, "MatrixOutput")))
}
