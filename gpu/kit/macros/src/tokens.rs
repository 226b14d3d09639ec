//! Cutting token streams up, and putting them together.

use proc_macro::{Delimiter, Group, Ident, Span, TokenStream, TokenTree};

pub type Tokens = Vec<TokenTree>;

pub struct Mistake(Span, String);

impl Mistake {
    pub fn at(token: &TokenTree, message: impl Into<String>) -> Self {
        Self(token.span(), message.into())
    }

    pub fn report(self) -> TokenStream {
        let mut tokens: Tokens =
            code(&format!("compile_error! {{ {:?} }}", self.1)).into_iter().collect();
        tokens.iter_mut().for_each(|token| token.set_span(self.0));
        join(tokens)
    }
}

pub fn code(text: &str) -> TokenStream {
    text.parse().expect("balanced brackets")
}

pub fn join(parts: impl IntoIterator<Item = impl Into<TokenStream>>) -> TokenStream {
    parts.into_iter().map(Into::into).collect()
}

pub fn group(open: char, tokens: impl IntoIterator<Item = TokenTree>) -> TokenStream {
    let delimiter = match open {
        '(' => Delimiter::Parenthesis,
        '[' => Delimiter::Bracket,
        _ => Delimiter::Brace,
    };
    TokenTree::from(Group::new(delimiter, tokens.into_iter().collect())).into()
}

pub fn is(token: &TokenTree, text: &str) -> bool {
    !matches!(token, TokenTree::Group(_)) && token.to_string() == text
}

/// How a token changes the depth of `<` and `>`, which unlike other brackets make no group.
pub fn angle(before: Option<&TokenTree>, token: &TokenTree) -> i32 {
    let ends_arrow = before.map_or(false, |before| is(before, "-"));
    i32::from(is(token, "<")) - i32::from(is(token, ">") && !ends_arrow)
}

/// At each comma, and leaves out empty parts. Among types, `<` and `>` count as brackets.
pub fn split(list: impl IntoIterator<Item = TokenTree>, among_types: bool) -> Vec<Tokens> {
    let (mut parts, mut part, mut depth) = (Vec::new(), Tokens::new(), 0);
    for token in list {
        depth += if among_types { angle(part.last(), &token) } else { 0 };
        if depth == 0 && is(&token, ",") {
            parts.push(std::mem::take(&mut part));
        } else {
            part.push(token);
        }
    }
    parts.into_iter().chain([part]).filter(|part| !part.is_empty()).collect()
}

pub fn mentions(parts: &[Tokens], name: &Ident) -> bool {
    parts.iter().flatten().any(|token| match token {
        TokenTree::Group(inner) => mentions(&[inner.stream().into_iter().collect()], name),
        _ => is(token, &name.to_string()),
    })
}
