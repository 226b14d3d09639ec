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
    let validated = all.iter().map(|&(number, parameter)| validate(number, parameter));
    let passed = all.iter().map(|&(number, parameter)| declare(number, parameter));
    let made = kernel.in_order_of_need()?.into_iter().map(|number| make(number, kernel));
    let cut = all.iter().filter_map(|&(number, parameter)| {
        let (output, sides) = (local("argument", number), local("sides", number));
        let evaluate = |sides: &Sides| evaluate(sides, kernel);
        let cut = match parameter.cuts().map(|(_, sides)| sides) {
            [None, tile, None, None] => evaluate(tile?),
            _ => parameter.cut(evaluate, evaluate),
        };
        Some(quote! {
            let #sides = #cut;
            // SAFETY: the sides are the same for all threads.
            let #output = unsafe { ::kit::entry::Tiled::cut_into(#output, #sides) };
        })
    });

    let rasterised = all.iter().flat_map(|&(number, parameter)| {
        let orders = [
            (&parameter.raster, quote!(::kit::entry::Rasterised::in_bands)),
            (&parameter.bottom_up, quote!(::kit::entry::bottom_up)),
        ];
        orders.into_iter().filter_map(move |(sides, order)| {
            let (output, band) = (local("argument", number), local("band", number));
            let value = evaluate(sides.as_ref()?, kernel);
            Some(quote! {
                let #band = #value;
                // SAFETY: the band is the same for all threads.
                let #output = unsafe { #order(#output, #band) };
            })
        })
    });

    let (function, arrays) = (&signature.ident, local("arrays", 0));
    let arguments = all.iter().map(|&(number, _)| local("argument", number));
    // Whoever launches an unsafe function keeps its contract.
    let unsafety = signature.unsafety.map(|_| quote!(unsafe));
    Ok(quote! {
        const _: () = {
            #definitions
            #(#validated)*
            ::kit::__export! { #symbol (#(#passed)*) {
                #(#bounds)*
                let mut #arrays = 0;
                #(#made)*
                #(#cut)*
                #(#rasterised)*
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

fn form(parameter @ Parameter { ty, shape, strides, .. }: &Parameter) -> TokenStream {
    match (shape.as_ref().map(Sides::len), ty) {
        (Some(count), _) if parameter.is_read_by_tma() => quote!(::kit::entry::Mapped<#count>),
        (Some(count), _) if strides.is_some() => quote!(::kit::entry::Layout<#count>),
        (Some(count), _) => quote!([usize; #count]),
        (None, Type::Reference(_) | Type::Ptr(_)) => quote!(::kit::entry::Address),
        (None, _) => quote!(()),
    }
}

/// Defines a constant that says whether a kernel can take the type, and refuses it if not.
fn validate(number: usize, parameter: &Parameter) -> TokenStream {
    let (ty, form, is_valid) = (&parameter.ty, form(parameter), local("IS_VALID", number));
    let cure = if mention(&ty.to_token_stream(), &format_ident!("Atomic")).is_some() {
        "atomics are `&[Atomic<T>]`, or `Atomic<T, atomic::Block>` in shared memory and only there, \
         of an integer or a float of 32 or 64 bits"
    } else if parameter.is_one_of(&["Pipeline", "SwizzledTile", "TmaTensor"]) {
        "a `SwizzledTile` or a `TmaTensor` holds `Bf16` or `F16`, and a pipeline's stage is a `Tile` of \
         numbers, a `SwizzledTile`, or a tuple of up to four"
    } else {
        "values and elements are numbers, arrays, or structs with `#[derive(Clone, Copy, DeviceCopy)]`; \
         an input is `&[T]`, and only a buffer has a `#[shape]`"
    };
    let message = format!("a kernel cannot take `{}` as it is: {cure}", parameter.name);
    let refusal = quote_spanned!(parameter.name.span()=> ::core::assert!(#is_valid, #message));
    quote! {
        const #is_valid: bool = {
            #[allow(unused_imports)]
            use ::kit::entry::Otherwise as _;
            ::kit::entry::Probe::<#ty, #form>::IS_VALID
        };
        #[allow(clippy::assertions_on_constants)]
        const _: () = #refusal;
    }
}

/// The type, as the `Parameter` that it is in this signature.
fn as_parameter(number: usize, parameter: &Parameter) -> TokenStream {
    let (ty, form, is_valid) = (&parameter.ty, form(parameter), local("IS_VALID", number));
    quote_spanned!(ty.span()=> <#ty as ::kit::entry::Parameter<#form, { #is_valid }>>)
}

/// The first of the two things that the host passes, as the `Argument` that it is.
fn as_argument(number: usize, parameter: &Parameter) -> TokenStream {
    let (ty, span) = (as_parameter(number, parameter), parameter.ty.span());
    quote_spanned! {span=>
        <#ty::First as ::kit::entry::Argument<{ ::kit::entry::needs_packing::<#ty::First>() }>>
    }
}

fn declare(number: usize, parameter: &Parameter) -> TokenStream {
    let (first, second) = (local("first", number), local("second", number));
    let (ty, argument) = (as_parameter(number, parameter), as_argument(number, parameter));
    quote!(#first: #argument::Declared, #second: #ty::Second,)
}

fn make(number: usize, kernel: &Kernel) -> TokenStream {
    let parameter = &kernel.parameters[number];
    let [first, second, scope, passed, made] =
        ["first", "second", "scope", "passed", "argument"].map(|role| local(role, number));
    let (ty, argument, arrays) =
        (as_parameter(number, parameter), as_argument(number, parameter), local("arrays", 0));
    let [shape, strides] = [&parameter.shape, &parameter.strides]
        .map(|sides| sides.as_ref().map(|sides| evaluate(sides, kernel)));
    let form = match (&shape, strides) {
        (Some(shape), _) if parameter.is_read_by_tma() => {
            let before = kernel.parameters[..number].iter().enumerate();
            let before = before.map(|(number, it)| as_parameter(number, it));
            quote!(::kit::entry::Mapped {
                shape: #shape,
                map: ::kit::raw::hopper::tma::TensorMap::in_parameter::<
                    { 0 #(+ ::kit::entry::count::<#before::First, #before::Second>())* }
                >(),
            })
        }
        (Some(shape), Some(strides)) => {
            quote!(::kit::entry::Layout { shape: #shape, strides: #strides })
        }
        (Some(shape), None) => shape.clone(),
        (None, _) => quote!(::core::default::Default::default()),
    };
    let memory = memory(number, kernel);
    quote! {
        let #scope = ::core::default::Default::default();
        let #passed = ::kit::entry::Passed {
            first: #argument::unpack(#first),
            second: #second,
            shape: #form,
            memory: #memory,
            arrays: &mut #arrays,
            brand: ::kit::entry::Brand::of(&#scope),
        };
        // SAFETY: this is the only place that makes it, and the sides are the same for all threads.
        let #made = unsafe { #ty::new(#passed) };
    }
}

/// A static array, unless the kernel's are too large for that.
fn memory(number: usize, Kernel { parameters, .. }: &Kernel) -> TokenStream {
    let parameter = &parameters[number];
    let (name, ty) = (&parameter.name, as_parameter(number, parameter));
    let symbol = array_symbol(name, number);
    let declared = quote!(::kit::__shared!(#name, #symbol, #ty::Memory));
    if !parameter.is_shared_memory() {
        return declared;
    }
    let [before, all] = [&parameters[..number], parameters].map(|some| {
        let arrays = some.iter().enumerate().filter(|(_, it)| it.is_shared_memory());
        let types = arrays.map(|(number, it)| as_parameter(number, it));
        quote!(::kit::entry::Arrays::NONE #(.and::<#types::Memory>())*)
    });
    quote!({
        const __ALL: ::kit::entry::Arrays = #all;
        const __OFFSET: usize = #before.start_of_next::<#ty::Memory>();
        const __IS_STATIC: bool = __ALL.bytes() <= ::kit::entry::MAX_STATIC_SHARED_BYTES;
        if __IS_STATIC { #declared } else { __ALL.in_dynamic_shared::<{ __ALL.bytes() }>(__OFFSET) }
    })
}

/// Mangled, because PTX reserves many short words. Reports show the name in it.
fn array_symbol(name: &Ident, number: usize) -> Ident {
    let name = Some(name.unraw().to_string()).filter(|name| name.is_ascii());
    let name = name.unwrap_or(format!("parameter_{number}"));
    format_ident!("_ZN6shared{}{}E", name.len(), name)
}

/// By a `const fn`, which cannot ask which thread it is in, so every thread gets the same sides.
fn evaluate(sides: &Sides, kernel: &Kernel) -> TokenStream {
    let (code, count, function) = (sides.to_token_stream(), sides.len(), local("evaluate", 0));
    let all = kernel.parameters.iter().enumerate();
    let used = all.filter(|(_, input)| mention(&code, &input.name).is_some());
    let (mut declared, mut given): (Vec<_>, Vec<_>) = used
        .map(|(number, input @ Parameter { name, ty, .. })| {
            let (made, rank) = (local("argument", number), input.rank());
            let shape = match rank {
                _ if !input.stands_for_its_shape() => return (quote!(#name: #ty), quote!(#made)),
                1 => quote!([#made.len()]),
                _ if input.is_one_of(&["Matrix", "MatrixOutput"]) => {
                    quote!([#made.rows(), #made.cols()])
                }
                _ => quote!(#made.shape()),
            };
            (quote!(#name: ::kit::entry::Shape<#rank>), quote!(::kit::entry::Shape(#shape)))
        })
        .unzip();
    let is_shadowed = kernel.parameters.iter().any(|input| input.name == "block_dim");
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
