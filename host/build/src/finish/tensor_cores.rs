//! What TMA and `wgmma` need of a kernel, and Rust cannot say.

use super::{Function, SIMULATOR_ONLY, words};

const WGMMA: &str = "wgmma.mma_async";

/// With a number after it, this stands for the address of that parameter of the kernel.
const TENSOR_MAP: &str = "__tensor_map_in_parameter_";
const PROXY_FENCE: &str = "fence.proxy.async.shared::cta;";

/// The kit fences whatever `wgmma` or TMA could read. With neither in use that orders nothing, and
/// older GPUs do not have the instruction.
pub fn drop_idle_fences(ptx: &str) -> String {
    let has_a_use = ptx.contains(WGMMA) || ptx.contains(".async.bulk");
    if has_a_use { ptx.into() } else { ptx.replace(PROXY_FENCE, "") }
}

/// TMA has to read a map where the host put it, on 64 bytes, like CUDA C's `__grid_constant__`. Left
/// to themselves, the compilers copy it to the stack, or align it less.
pub fn place_tensor_maps(kernel: &str, head: &str, body: &str) -> [String; 2] {
    let mut head = head.to_owned();
    for rest in body.split(TENSOR_MAP).skip(1) {
        let number: String = rest.chars().take_while(char::is_ascii_digit).collect();
        let declared = format!(" .b8 {kernel}_param_{number}[128]");
        if let Some(end) = head.find(&declared) {
            let start = head[..end].trim_end_matches(|it: char| it.is_ascii_digit()).len();
            head.replace_range(start..end, "64");
        }
    }
    [head, body.replace(TENSOR_MAP, &format!("{kernel}_param_"))]
}

/// ptxas waits for every `wgmma` by itself in a kernel that can reach one of the driver's functions, as
/// a panic does to report its message. So on a GPU, a panic in such a kernel only traps.
pub(super) fn trap_at_panics(body: &str, functions: &[Function]) -> String {
    let never_returns = |name: &str| {
        name == "__assertfail"
            || functions.iter().any(|it| it.name == name && !it.body.contains("ret;"))
    };
    let mut pieces = body.split("\n\tcall");
    let mut out = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece.split_once(';') {
            Some((call, rest)) if body.contains(WGMMA) && words(call).any(never_returns) => {
                let hidden =
                    format!("\n\tcall{call};").replace('\n', &format!("\n{SIMULATOR_ONLY}"));
                out.extend([&hidden, "\n\ttrap;", rest]);
            }
            _ => out.extend(["\n\tcall", piece]),
        }
    }
    out
}

#[cfg(test)]
mod tests {
    use crate::finish::finish;

    const PTX: &str = ".func fails()\n{\n\ttrap;\n}\n.func helps()\n{\n\tret;\n}\n\
        .entry k(\n\t.param .u64 k_param_0,\n\t.param .align 16 .b8 k_param_1[128]\n)\n{\n\
        \tmov.u64 %rd1, __tensor_map_in_parameter_1;\n\tfence.proxy.async.shared::cta;\n\
        \tcall.uni helps, ();\n\tcall.uni\n\tfails, ();\n\tret;\n}\n";

    #[test]
    fn a_tensor_map_is_read_from_its_own_parameter_on_64_bytes() {
        let finished = finish(PTX);
        assert!(finished.contains(".align 64 .b8 k_param_1[128]"));
        assert!(finished.contains("mov.u64 %rd1, k_param_1;"));
    }

    #[test]
    fn only_beside_wgmma_is_there_a_fence_and_a_panic_that_just_traps() {
        let without = finish(PTX);
        assert!(!without.contains("fence") && !without.contains("simulator"));
        let with = finish(&PTX.replace("\tmov", "\twgmma.mma_async;\n\tmov"));
        let hidden = "// simulator: \tcall.uni\n// simulator: \tfails, ();\n\ttrap;";
        assert!(with.contains(&format!("::cta;\n\tcall.uni helps, ();\n{hidden}")), "{with}");
    }
}
