//! The attributes of the kit. They only take a signature apart: what it turns into is written in the
//! kit's `entry.rs`. There is no `syn` here, since a first build would have to wait for it.

mod signature;
mod tokens;

use proc_macro::{Delimiter, Literal, TokenStream, TokenTree};

use signature::{Parameter, Signature};
use tokens::{code, group, join, split, Mistake, Tokens};

/// Makes a function a kernel. The kit's front page has an example, and lists the parameter types.
///
/// | option | meaning |
/// | --- | --- |
/// | `block = 256`, `block = (16, 16)` | the only block that the kernel runs on, which also lets loops over a block's share be unrolled |
/// | `most_threads = 1024` | in place of `block`: limits its registers, so that a block of this size can be launched |
/// | `blocks_at_once = 2` | limits its registers, so that this many blocks fit on a multiprocessor |
/// | `cluster = 2` | its blocks work in clusters of this many |
/// | `name(K = 32, T = f32)` | for a generic function: one kernel to make of it, under this name |
///
/// Options may use constants, and the function's own const parameters.
#[proc_macro_attribute]
pub fn kernel(options: TokenStream, function: TokenStream) -> TokenStream {
    let signature = match Signature::read(function.clone()) {
        Ok(signature) => signature,
        Err(mistake) => return join([mistake.report(), function]),
    };
    let entries = entries(options, &signature).unwrap_or_else(Mistake::report);
    join([
        code("#[inline(always)] #[allow(clippy::too_many_arguments)]"),
        signature.function,
        entries,
    ])
}

/// Keeps a function's body from any compiler but the GPU's. Elsewhere it is only there to be checked
/// against, and panics if it is called.
#[proc_macro_attribute]
pub fn gpu_only(_: TokenStream, function: TokenStream) -> TokenStream {
    let mut head: Tokens = function.clone().into_iter().collect();
    head.pop();
    join([
        code("#[cfg(target_os = \"cuda\")]"),
        function,
        code("#[cfg(not(target_os = \"cuda\"))] #[allow(unused_variables, unused_mut)]"),
        head.into_iter().collect(),
        code("{ ::core::panic!(\"this can only run on a GPU\") }"),
    ])
}

fn entries(options: TokenStream, signature: &Signature) -> Result<TokenStream, Mistake> {
    let (mut bounds, mut instances) = (Vec::new(), Vec::new());
    for option in split(options, false) {
        match &option[..] {
            [TokenTree::Ident(key), TokenTree::Punct(_), value @ ..]
                if ["block", "most_threads", "blocks_at_once", "cluster"]
                    .contains(&&*key.to_string()) =>
            {
                let mut sides = match value {
                    [TokenTree::Group(list)] if list.delimiter() == Delimiter::Parenthesis => {
                        split(list.stream(), false)
                    }
                    _ => vec![value.to_vec()],
                };
                sides.resize(sides.len().max(3), code("1").into_iter().collect());
                let sides = sides.into_iter().map(|side| group('{', side));
                bounds.push(join([option[0].clone().into(), group('[', join(sides))]));
            }
            [TokenTree::Ident(name), TokenTree::Group(values)] => {
                instances.push((name.clone(), values.stream()))
            }
            _ => {
                let forms =
                    "expected `block = N`, `most_threads = N`, `blocks_at_once = N`, `cluster = N` or `name(K = 32)`";
                return Err(Mistake::at(&option[0], forms));
            }
        }
    }
    if instances.is_empty() {
        instances.push((signature.name.clone(), TokenStream::new()));
    }
    let entry = |(name, values): (proc_macro::Ident, TokenStream)| {
        let (definitions, arguments) = signature.instantiate(&name, values)?;
        let name = TokenTree::from(Literal::string(name.to_string().trim_start_matches("r#")));
        let call = join([
            TokenTree::from(signature.name.clone()).into(),
            code("::<"),
            arguments,
            code(">"),
        ]);
        let parts = [
            name.into(),
            group('[', call),
            group('[', join(bounds.clone())),
            parameters(signature),
        ];
        let body = join([definitions, code("::kit::__entry!"), group('{', join(parts))]);
        Ok(join([code("const _: () ="), group('{', body), code(";")]))
    };
    instances.into_iter().map(entry).collect()
}

/// Three lists: all the parameters in order, then the same with those that have a shape last, and
/// then their tiles.
fn parameters(signature: &Signature) -> TokenStream {
    let all = &signature.parameters;
    let passed = |parameter: &Parameter| {
        let name = parameter.name.to_string();
        let name = name.trim_start_matches("r#");
        let form = match &parameter.shape {
            Some(sides) => format!("[usize; {}]", sides.len()),
            None if parameter.is_address() => "::kit::entry::Address".to_owned(),
            None => "()".to_owned(),
        };
        // The symbol of a shared array is mangled, because PTX reserves many short words.
        let symbol = format!("_ZN6shared{}{name}E", name.len());
        let names = code(&format!("{name}_first {name}_second {symbol:?} [{form}]"));
        join([parameter.ident(), names, group('[', parameter.ty.clone())])
    };
    // Sides may use the parameters that have no shape themselves, and `block_dim`.
    let sides = |sides: &[Tokens]| {
        let mentioned = all
            .iter()
            .filter(|other| other.shape.is_none() && tokens::mentions(sides, &other.name));
        let inputs = mentioned
            .map(|other| join([other.ident(), code(":"), join(other.ty.clone()), code(",")]));
        let values = sides.iter().map(|side| join([join(side.clone()), code(",")]));
        let count = code(&format!("block_dim {}", sides.len()));
        group('{', join([count, group('[', join(inputs)), group('[', join(values))]))
    };
    let mut made: Vec<&Parameter> = all.iter().collect();
    made.sort_by_key(|parameter| parameter.shape.is_some());
    let made = made
        .into_iter()
        .map(|each| group('(', join([passed(each), join(each.shape.as_deref().map(sides))])));
    let tiles =
        all.iter().filter_map(|each| Some(join([each.ident(), sides(each.tile.as_ref()?)])));
    join([
        group('[', join(all.iter().map(|each| group('(', passed(each))))),
        group('[', join(made)),
        group('[', join(tiles)),
    ])
}
