//! What the safe layer cannot say: one small wrapper for each instruction, and the tiles that the
//! tensor cores take, as types. All `asm!` is in here.
//!
//! [`ampere`] needs sm_80 or later, and [`hopper`] needs sm_90a. The rest runs on any GPU.

// The index of a loop over registers says which row or column is meant.
#![allow(clippy::needless_range_loop)]

pub mod ampere;
pub mod atomic;
pub(crate) mod float;
pub mod hopper;
pub mod layout;
mod numbers;
mod view;

pub use numbers::{Bf16, Half, Number, Stored, Vec4, F16};
pub use view::View;

use crate::gpu_only;

macro_rules! special_registers {
    ($($(#[$doc:meta])* $name:ident: $($axis:ident)*;)*) => {$(
        $(#[$doc])*
        #[gpu_only]
        #[inline(always)]
        pub fn $name() -> [u32; 3] {
            // SAFETY: these only read registers. In Rust 1.63 they give `i32`.
            unsafe { [$(core::arch::nvptx::$axis() as u32),*] }
        }
    )*};
}

special_registers! {
    /// `%tid`
    thread_idx: _thread_idx_x _thread_idx_y _thread_idx_z;
    /// `%ntid`
    block_dim: _block_dim_x _block_dim_y _block_dim_z;
    /// `%ctaid`
    block_idx: _block_idx_x _block_idx_y _block_idx_z;
    /// `%nctaid`
    grid_dim: _grid_dim_x _grid_dim_y _grid_dim_z;
}

/// The block's barrier.
///
/// # Safety
/// Every thread of the block that has not returned comes to this very call.
#[gpu_only]
#[inline(always)]
pub unsafe fn sync_threads() {
    core::arch::nvptx::_syncthreads();
}

/// The block's barrier, which also tells whether any thread says yes.
///
/// # Safety
/// As for [`sync_threads`].
#[gpu_only]
#[inline(always)]
pub unsafe fn sync_threads_or(answer: bool) -> bool {
    let any: u32;
    core::arch::asm!(
        "{{ .reg .pred yes; setp.ne.u32 yes, {1}, 0; bar.red.or.pred yes, 0, yes; selp.u32 {0}, 1, 0, yes; }}",
        out(reg32) any, in(reg32) u32::from(answer),
    );
    any != 0
}

/// The mask of a whole warp.
pub const EVERY_LANE: u32 = u32::MAX;

/// A barrier for some lanes of a warp.
///
/// # Safety
/// Every lane in `mask` makes this call, with the same mask.
#[gpu_only]
#[inline(always)]
pub unsafe fn sync_warp(mask: u32) {
    core::arch::asm!("bar.warp.sync {};", in(reg32) mask);
}

/// Which lane a shuffle reads from.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub enum Shuffle {
    From,
    Up,
    Down,
    Xor,
}

/// `shfl.sync`
///
/// # Safety
/// As for [`sync_warp`].
#[gpu_only]
#[inline(always)]
pub unsafe fn shuffle(way: Shuffle, mask: u32, value: u32, operand: u32) -> u32 {
    let result;
    macro_rules! shfl {
        ($way:literal, $last_lane:literal) => {
            core::arch::asm!(
                concat!("shfl.sync.", $way, ".b32 {}, {}, {}, ", $last_lane, ", {};"),
                out(reg32) result, in(reg32) value, in(reg32) operand, in(reg32) mask, options(nomem),
            )
        };
    }
    match way {
        Shuffle::From => shfl!("idx", 31),
        Shuffle::Up => shfl!("up", 0),
        Shuffle::Down => shfl!("down", 31),
        Shuffle::Xor => shfl!("bfly", 31),
    }
    result
}

/// `vote.sync.ballot`
///
/// # Safety
/// As for [`sync_warp`].
#[gpu_only]
#[inline(always)]
pub unsafe fn ballot(mask: u32, answer: bool) -> u32 {
    let ayes;
    core::arch::asm!(
        "{{ .reg .pred yes; setp.ne.u32 yes, {1}, 0; vote.sync.ballot.b32 {0}, yes, {2}; }}",
        out(reg32) ayes, in(reg32) u32::from(answer), in(reg32) mask, options(nomem),
    );
    ayes
}

#[cfg(all(target_os = "cuda", stock_rustc))]
core::arch::global_asm!(".extern .shared .align 16 .b8 dynamic_shared[];");

/// The start of the shared memory whose size the launch gives. It lies on 16 bytes.
///
/// If a kernel's safe arrays take over 48 KiB in all, they lie here too, from the start.
#[gpu_only]
#[inline(always)]
pub fn dynamic_shared<T>() -> *mut T {
    #[cfg(stock_rustc)]
    // SAFETY: only takes its address.
    unsafe {
        let start: *mut u8;
        core::arch::asm!("cvta.shared.u64 {}, dynamic_shared;", out(reg64) start, options(pure, nomem));
        adopt_shared(start).cast()
    }
    #[cfg(not(stock_rustc))]
    // SAFETY: only takes its address.
    unsafe {
        extern "C" {
            #[nvvm_internal(addrspace(3))]
            #[link_name = "dynamic_shared"]
            #[allow(improper_ctypes)]
            static mut MEMORY: [u128; 0];
        }
        core::ptr::addr_of_mut!(MEMORY).cast()
    }
}

/// `%dynamic_smem_size`. Also leaves a comment by which warplab launches the kernel with `NEEDED` bytes.
#[gpu_only]
#[inline(always)]
pub(crate) fn dynamic_shared_bytes<const NEEDED: usize>() -> usize {
    let bytes: u32;
    // SAFETY: only reads a register.
    unsafe {
        core::arch::asm!(
            "// simulator: .pragma \"needs dynamic shared bytes\", {};",
            "mov.u32 {}, %dynamic_smem_size;",
            const NEEDED, out(reg32) bytes, options(nomem),
        );
    }
    bytes as usize
}

/// Stores to global memory in words as wide as `T`'s alignment. The simulator holds each to being
/// the launch's only store to its place.
///
/// # Safety
/// There is room for a `T`, and no reference to it. The compiler does not see the store, so it
/// assumes nothing of other threads' stores there.
#[gpu_only]
#[inline(always)]
pub(crate) unsafe fn scatter<T: bytemuck::Pod>(place: *mut T, value: T) {
    macro_rules! store {
        ($type:literal, $operands:literal, $word:ty, |$bits:ident| $($class:ident $value:expr),*) => {
            for n in 0..core::mem::size_of::<T>() / core::mem::size_of::<$word>() {
                let $bits = (&value as *const T).cast::<$word>().add(n).read();
                core::arch::asm!(
                    "{{ .reg .b64 at; cvta.to.global.u64 at, {};",
                    "// simulator: .pragma \"stored once\";",
                    concat!("st.global.", $type, " [at], ", $operands, "; }}"),
                    in(reg64) place.cast::<$word>().add(n), $(in($class) $value),*
                );
            }
        };
    }
    match core::mem::align_of::<T>() {
        1 => store!("b8", "{}", u8, |bits| reg16 u16::from(bits)),
        2 => store!("b16", "{}", u16, |bits| reg16 bits),
        4 => store!("b32", "{}", u32, |bits| reg32 bits),
        8 => store!("b64", "{}", u64, |bits| reg64 bits),
        _ => store!("v2.b64", "{{{}, {}}}", [u64; 2], |bits| reg64 bits[0], reg64 bits[1]),
    }
}

/// No instruction, but the compiler moves no access to memory across it.
#[gpu_only]
#[inline(always)]
pub(crate) fn compiler_fence() {
    // SAFETY: it is only a comment.
    unsafe { core::arch::asm!("// fence for the compiler") }
}

/// `for n in 0..count`, which neither LLVM nor ptxas unrolls.
#[gpu_only]
#[inline(always)]
pub(crate) fn rolled(count: u32, mut body: impl FnMut(u32)) {
    let mut n = 0;
    while n < count {
        // SAFETY: it is only a hint. For all that LLVM knows, it changes `n`.
        unsafe { core::arch::asm!(".pragma \"nounroll\"; // {}", inout(reg32) n, options(nomem)) };
        body(n);
        n += 1;
    }
}

/// Asks for the 128 bytes around a value to be brought into the L2 cache, and does not wait. It is only a
/// hint, and suits a kernel that has other things to wait for before it loads them.
#[gpu_only]
#[inline(always)]
pub fn prefetch<T>(value: &T) {
    // SAFETY: it changes no result, and does nothing outside global memory.
    unsafe { core::arch::asm!("prefetch.L2 [{}];", in(reg64) value as *const T) }
}

/// `isspacep.global`. An empty buffer counts too, whose address is null or dangling.
#[gpu_only]
#[inline(always)]
pub(crate) fn is_global<T>(pointer: *const T) -> bool {
    let answer: u32;
    // SAFETY: only looks at the address.
    unsafe {
        core::arch::asm!(
            "{{ .reg .pred yes; isspacep.global yes, {1}; setp.lt.or.u64 yes, {1}, 65536, yes;",
            "selp.u32 {0}, 1, 0, yes; }}",
            out(reg32) answer, in(reg64) pointer, options(pure, nomem),
        );
    }
    answer != 0
}

/// Tells the compiler that something is so.
///
/// # Safety
/// It is so.
#[gpu_only]
#[inline(always)]
pub unsafe fn assume(fact: bool) {
    #[cfg(stock_rustc)]
    core::hint::assert_unchecked(fact);
    #[cfg(not(stock_rustc))]
    core::intrinsics::assume(fact);
}

/// Whether the optimiser has found that `value` is a constant here.
#[gpu_only]
#[inline(always)]
pub(crate) fn is_constant(value: u32) -> bool {
    #[cfg(stock_rustc)]
    return core::intrinsics::is_val_statically_known(value);
    #[cfg(not(stock_rustc))]
    // SAFETY: warplab's patches of rust-cuda define it so, and it touches no memory.
    unsafe {
        extern "C" {
            #[ffi_const]
            fn __nvvm_is_constant(value: u32) -> u32;
        }
        __nvvm_is_constant(value) != 0
    }
}

/// Has the compiler take the address of a shared array as shared, and its contents as written, since
/// it has no idea of "whatever was there".
#[gpu_only]
#[inline(always)]
pub(crate) fn adopt_shared(array: *mut u8) -> *mut u8 {
    // LLVM emits `ld.shared` for addresses that are worked out from one that it is told is shared,
    // though not for that one itself. So it is told of an address past its end.
    #[cfg(stock_rustc)]
    // SAFETY: addresses this near to a shared array are shared too.
    unsafe {
        extern "C" {
            // `core::arch` has no such test, so `warplab build` makes this one stand for LLVM's.
            fn __kit_is_shared(memory: *mut u8) -> bool;
        }
        let beyond: *mut u8;
        core::arch::asm!("add.u64 {}, {}, 65536;", out(reg64) beyond, in(reg64) array);
        let fact = __kit_is_shared(beyond);
        // LLVM throws an assumption away if nothing else uses it.
        core::arch::asm!("// {}", in(reg32) u32::from(fact));
        assume(fact);
        beyond.wrapping_sub(65536)
    }
    #[cfg(not(stock_rustc))]
    // SAFETY: it is only a comment.
    unsafe {
        core::arch::asm!("// {} starts with any bits", in(reg64) array);
        array
    }
}

macro_rules! directives {
    ($($name:ident: $text:literal, $($side:ident)*;)*) => {$(
        /// No attribute can say this with a constant, so it is left as a comment, which the build
        /// moves to the head of the kernel.
        #[gpu_only]
        #[inline(always)]
        pub(crate) fn $name<$(const $side: usize),*>() {
            // SAFETY: it is only a comment.
            unsafe { core::arch::asm!(concat!("// directive: ", $text), $(const $side),*, options(nomem)) }
        }
    )*};
}

directives! {
    require_block: ".reqntid {}, {}, {}", X Y Z;
    require_cluster: ".reqnctapercluster {}, {}, {}", X Y Z;
    fit_threads: ".maxntid {}, {}, {}", X Y Z;
    fit_blocks: ".minnctapersm {}", N;
}

extern "C" {
    /// C's `printf`, with its arguments one after another in memory, each aligned to its size.
    pub fn vprintf(format: *const u8, arguments: *const u8) -> i32;
    /// From the device's heap.
    pub fn malloc(bytes: usize) -> *mut u8;
    /// Gives back what `malloc` gave.
    pub fn free(block: *mut u8);
    /// Reports a failed assertion, and stops the launch. The texts end in a zero.
    pub fn __assertfail(
        message: *const u8,
        file: *const u8,
        line: u32,
        function: *const u8,
        char_size: usize,
    );
}

/// Calls a function in the simulator, and does nothing on a GPU, to which this is only comments.
#[cfg(all(target_os = "cuda", feature = "runtime"))]
#[inline(always)]
pub(crate) fn call_in_simulator<T>(function: extern "C" fn(&T), argument: &T) {
    // SAFETY: it is an ordinary call, or nothing.
    unsafe {
        core::arch::asm!(
            "// simulator: {{ .param .b64 argument; st.param.b64 [argument], {1}; call {0}, (argument); }}",
            in(reg64) function as usize, in(reg64) argument as *const T,
        );
    }
}

/// Stops the launch.
#[gpu_only]
#[inline(always)]
pub fn trap() -> ! {
    // SAFETY: nothing runs after it.
    unsafe { core::arch::asm!("trap;", options(noreturn)) }
}
