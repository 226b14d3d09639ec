//! The entry of a kernel: it takes what the host passes, makes each parameter of that with the
//! kit's `entry::Parameter`, and calls the function.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned, ToTokens};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Result, Type};

use crate::options::{Bound, Instance, Options};
use crate::signature::{local, mention, refuse, Kernel, Parameter, Sides};

/// Symbols that PTX, the driver or the kit has already.
const TAKEN: [&str; 9] = [
    "A7",
    "WARP_SZ",
    "__assertfail",
    "__entry",
    "dynamic_shared",
    "free",
    "malloc",
    "memcmp",
    "vprintf",
];

pub fn entries(kernel: &Kernel, options: &Options) -> Result<TokenStream> {
    let instances = options.instances.iter();
    instances.map(|instance| entry(kernel, instance, &options.bounds)).collect()
}

fn entry(kernel: &Kernel, instance: &Instance, bounds: &[Bound]) -> Result<TokenStream> {
    let symbol = instance.name.unraw().to_string();
    if !symbol.is_ascii() {
        return refuse(&instance.name, "PTX takes only ASCII in the name of a kernel");
    }
    if TAKEN.contains(&&*symbol) {
        return refuse(&instance.name, format!("on a GPU, the name `{symbol}` is taken"));
    }
    let signature = &kernel.function.signature;
    let (definitions, generics) = instance.definitions(&signature.generics)?;
    let bounds = bounds.iter().map(apply_bound);

    let all: Vec<_> = kernel.parameters.iter().enumerate().collect();
    let passed = all.iter().map(|&(number, parameter)| declare(number, parameter));
    // Those with a shape come last, since their sides may use the others.
    let (plain, shaped): (Vec<_>, Vec<_>) = all.iter().partition(|(_, it)| it.shape.is_none());
    let made = plain.iter().chain(&shaped).map(|&(number, it)| make(number, it, &plain));
    let cut = all.iter().filter_map(|&(number, parameter)| {
        let (output, sides) = (local("argument", number), local("sides", number));
        let tile = evaluate(parameter.tile.as_ref()?, &plain);
        Some(quote! {
            let #sides = #tile;
            // SAFETY: the sides are the same for all threads.
            let #output = unsafe { ::kit::entry::Tiled::cut_into(#output, #sides) };
        })
    });

    let (function, arrays) = (&signature.ident, local("arrays", 0));
    let arguments = all.iter().map(|&(number, _)| local("argument", number));
    // Whoever launches an unsafe function keeps its contract.
    let unsafety = signature.unsafety.map(|_| quote!(unsafe));
    Ok(quote! {
        const _: () = {
            #definitions
            ::kit::__export! { #symbol (#(#passed)*) {
                #(#bounds)*
                let mut #arrays = 0;
                #(#made)*
                #(#cut)*
                #unsafety { #function::<#(#generics),*>(#(#arguments),*) }
            }}
        };
    })
}

fn apply_bound(Bound { name, sides: [x, y, z] }: &Bound) -> TokenStream {
    let check = if name == "cluster" { quote!(check_cluster) } else { quote!(check_block) };
    let check = quote_spanned!(name.span()=> ::kit::entry::#check(#x, #y, #z));
    let name = Ident::new(&name.to_string(), Span::call_site());
    quote! {
        const _: () = #check;
        ::kit::entry::#name::<{ #x }, { #y }, { #z }>();
    }
}

/// The type, as the `Parameter` that it is in this signature.
fn as_parameter(Parameter { ty, shape, .. }: &Parameter) -> TokenStream {
    let form = match (shape.as_ref().map(Sides::len), ty) {
        (Some(count), _) => quote!([usize; #count]),
        (None, Type::Reference(_) | Type::Ptr(_)) => quote!(::kit::entry::Address),
        (None, _) => quote!(()),
    };
    quote_spanned!(ty.span()=> <#ty as ::kit::entry::Parameter<#form>>)
}

/// The first of the two things that the host passes, as the `Argument` that it is.
fn as_argument(parameter: &Parameter) -> TokenStream {
    let (ty, span) = (as_parameter(parameter), parameter.ty.span());
    quote_spanned! {span=>
        <#ty::First as ::kit::entry::Argument<{ ::kit::entry::needs_packing::<#ty::First>() }>>
    }
}

fn declare(number: usize, parameter: &Parameter) -> TokenStream {
    let (first, second) = (local("first", number), local("second", number));
    let (ty, argument) = (as_parameter(parameter), as_argument(parameter));
    quote!(#first: #argument::Declared, #second: #ty::Second,)
}

fn make(number: usize, parameter: &Parameter, inputs: &[(usize, &Parameter)]) -> TokenStream {
    let [first, second, scope, passed, made] =
        ["first", "second", "scope", "passed", "argument"].map(|role| local(role, number));
    let (ty, argument, arrays) =
        (as_parameter(parameter), as_argument(parameter), local("arrays", 0));
    let shape = match &parameter.shape {
        Some(sides) => evaluate(sides, inputs),
        None => quote!(::core::default::Default::default()),
    };
    let name = &parameter.name;
    let symbol = array_symbol(name, number);
    quote! {
        let #scope = ();
        let #passed = ::kit::entry::Passed {
            first: #argument::unpack(#first),
            second: #second,
            shape: #shape,
            memory: ::kit::__shared!(#name, #symbol, #ty::Memory),
            arrays: &mut #arrays,
            brand: ::kit::entry::Brand::of(&#scope),
        };
        // SAFETY: this is the only place that makes it, and the sides are the same for all threads.
        let #made = unsafe { #ty::new(#passed) };
    }
}

/// Mangled, because PTX reserves many short words. Reports show the name in it.
fn array_symbol(name: &Ident, number: usize) -> Ident {
    let name = Some(name.unraw().to_string()).filter(|name| name.is_ascii());
    let name = name.unwrap_or(format!("parameter_{number}"));
    format_ident!("_ZN6shared{}{}E", name.len(), name)
}

/// By a `const fn`, which cannot ask which thread it is in, so every thread gets the same sides.
fn evaluate(sides: &Sides, inputs: &[(usize, &Parameter)]) -> TokenStream {
    let (code, count, function) = (sides.to_token_stream(), sides.len(), local("evaluate", 0));
    let used = inputs.iter().filter(|(_, input)| mention(&code, &input.name).is_some());
    let (mut declared, mut given): (Vec<_>, Vec<_>) = used
        .map(|&(number, Parameter { name, ty, .. })| {
            (quote!(#name: #ty), local("argument", number).into_token_stream())
        })
        .unzip();
    let is_shadowed = inputs.iter().any(|(_, input)| input.name == "block_dim");
    if let Some(name) = mention(&code, &format_ident!("block_dim")).filter(|_| !is_shadowed) {
        declared.push(quote!(#name: ::kit::thread::Dim3));
        given.push(quote!(::kit::thread::block_dim()));
    }
    quote!({
        #[inline(always)]
        const fn #function(#(#declared),*) -> [usize; #count] {
            [#code]
        }
        #function(#(#given),*)
    })
}
