//! Making one of a kernel's many entries.

/// A `#[kernel]` whose name is the strings in the first brackets, joined. The second brackets have its
/// launch bounds: the most threads, and how many blocks must fit on an SM.
macro_rules! entry_named {
    ([$($name:tt),*], [$($bound:tt),*], $parameters:tt $body:block) => {
        const _: () = {
            #[cuda_std::kernel]
            #[export_name = concat!($($name),*)]
            #[cfg_attr(target_os = "cuda", nvvm_internal(launch_bounds($($bound),*)))]
            // The name above is meant to replace the one that `#[kernel]` gives.
            #[allow(unused_attributes)]
            unsafe fn entry $parameters $body
        };
    };
}
