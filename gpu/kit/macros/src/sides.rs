//! The sides in `#[shape]` and its like, as a launcher works them out.

use proc_macro2::{Ident, TokenStream};
use quote::{quote, ToTokens};
use syn::{BinOp, Expr, ExprBinary, ExprCast, ExprMethodCall};

use crate::signature::{last_segment, mention, Parameter};

const INTEGERS: [&str; 10] =
    ["u8", "u16", "u32", "u64", "usize", "i8", "i16", "i32", "i64", "isize"];

const CHECKED_METHODS: [&str; 3] = ["div_ceil", "next_multiple_of", "pow"];

/// The first buffer, and its axis, of which this parameter is a side all by itself: `n` or `n as usize`.
pub fn source_of<'a>(size: &Parameter, all: &'a [Parameter]) -> Option<(&'a Parameter, usize)> {
    let is_named =
        |side: &Expr| matches!(bare(side), Expr::Path(it) if it.path.is_ident(&size.name));
    let is_integer =
        last_segment(&size.ty).map_or(false, |ty| INTEGERS.iter().any(|it| ty.ident == it));
    let is_it = |side: &Expr| match bare(side) {
        Expr::Cast(cast) => is_integer && is_named(&cast.expr),
        side => is_named(side),
    };
    // A buffer with strides may be any that is long enough, so it says nothing of a side.
    all.iter()
        .filter(|buffer| buffer.strides.is_none())
        .find_map(|buffer| Some((buffer, buffer.shape.as_ref()?.iter().position(is_it)?)))
}

fn bare(side: &Expr) -> &Expr {
    match side {
        Expr::Group(group) => bare(&group.expr),
        Expr::Paren(inner) => bare(&inner.expr),
        _ => side,
    }
}

/// With a `?` wherever arithmetic on these variables could panic, as `a.len() - 1` does for an empty `a`.
pub fn checked(side: &Expr, variables: &[Ident]) -> TokenStream {
    let (code, inner) = (side.to_token_stream(), |part: &Expr| checked(part, variables));
    if !variables.iter().any(|name| mention(&code, name).is_some()) {
        return code;
    }
    let operation = |name: TokenStream, left: &Expr, right: &Expr| {
        let (left, right) = (inner(left), inner(right));
        quote!(::warplab_runtime::typed::#name(#left, #right)?)
    };
    match bare(side) {
        Expr::Binary(ExprBinary { left, op, right, .. }) => {
            let name = match op {
                BinOp::Add(_) => quote!(Checked::add),
                BinOp::Sub(_) => quote!(Checked::sub),
                BinOp::Mul(_) => quote!(Checked::mul),
                BinOp::Div(_) => quote!(Checked::div),
                BinOp::Rem(_) => quote!(Checked::rem),
                BinOp::Shl(_) => quote!(CheckedInteger::shl),
                BinOp::Shr(_) => quote!(CheckedInteger::shr),
                _ => return code,
            };
            operation(name, left, right)
        }
        Expr::MethodCall(ExprMethodCall { receiver, method, args, turbofish: None, .. }) => {
            if args.len() == 1 && CHECKED_METHODS.iter().any(|name| method == name) {
                return operation(quote!(CheckedInteger::#method), receiver, &args[0]);
            }
            let (receiver, args) = (inner(receiver), args.iter().map(inner));
            quote!((#receiver).#method(#(#args),*))
        }
        Expr::Cast(ExprCast { expr, ty, .. }) => {
            let value = inner(expr);
            quote!((#value) as #ty)
        }
        _ => code,
    }
}

/// As it would be typed. Tokens print with a space between any two.
pub fn text(side: &Expr) -> String {
    let text = side.to_token_stream().to_string().replace('\n', " ");
    let text = text.replace(" . ", ".").replace(" :: ", "::");
    let is_call = |before: &str| before.ends_with(|it: char| it.is_alphanumeric() || it == '_');
    let mut pieces = text.split(" (");
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |text, piece| {
        format!("{text}{}({piece}", if is_call(&text) { "" } else { " " })
    })
}
