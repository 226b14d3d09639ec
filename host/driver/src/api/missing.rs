//! What to tell the user of a function that is not supported.

/// A part of some functions' names, and what can be done without them.
const ADVICE: &[(&str, &str)] = &[
    ("cublas", "Of cuBLAS there are only gemm, its batched and Ex forms, and gemv"),
    ("Mipmap", "Use a plain array for each level"),
    ("Ref", "Use a texture or surface object"),
    (
        "Ipc",
        "Each process has a GPU of its own here: use threads, or pass the data through the host",
    ),
    ("ShareableHandle", "Each process has a GPU of its own here: pass the data through the host"),
    ("Graphics", "There is no display: copy the result to the host, and save it"),
    ("External", "Nothing but CUDA shares this GPU: allocate with cudaMalloc"),
    ("MultiDevice", "There is one GPU: launch on that"),
    ("Multicast", "There is one GPU: use its own memory"),
    ("Conditional", "Decide on the host, between launches of the graph"),
];

pub fn message(function: &str) -> String {
    let advice = ADVICE.iter().find(|(part, _)| function.contains(part));
    let advice = advice.map_or(String::new(), |(_, advice)| format!(". {advice}"));
    format!("the program calls {function}, which the simulated GPU lacks{advice}")
}
