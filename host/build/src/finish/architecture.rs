//! The oldest GPU that the kit's instructions allow. They are in `asm!`, so no compiler knows.

use warplab_ptx::Module;

use crate::target::ARCHITECTURES;

/// How the instructions start that need each architecture, the newest first.
const NEEDS: [(&str, &[&str]); 3] = [
    ("90a", &["wgmma.", "setmaxnreg."]),
    ("90", &["cp.async.bulk.", "mbarrier.try_wait.", "elect.", "stmatrix."]),
    (
        "80",
        &[
            "cp.async.",
            "mbarrier.",
            "mma.sync.aligned.m16n8k16.",
            "cvt.rn.bf16x2.",
            "cvt.rn.f16x2.",
            "redux.",
        ],
    ),
];

pub fn raise_target(ptx: &str) -> String {
    let uses = |start: &&str| ptx.lines().any(|line| line.trim_start().starts_with(start));
    let needed = NEEDS.iter().find(|(_, starts)| starts.iter().any(uses));
    let Some(&(needed, _)) = needed else { return ptx.into() };
    let target = |arch: &str| format!("\n.target sm_{arch}\n");
    let mut older = ARCHITECTURES.into_iter().take_while(|&arch| arch != needed);
    match older.find(|arch| ptx.contains(&target(arch))) {
        Some(arch) => ptx.replacen(&target(arch), &target(needed), 1),
        None => ptx.into(),
    }
}

/// For kernels that had to run on an older GPU than they can.
pub fn too_new(module: &Module, asked: Option<&str>) -> Option<String> {
    let asked = asked.filter(|asked| module.target != format!("sm_{asked}"))?;
    Some(format!(
        "these kernels need {}, for a pipeline or the tensor cores, and were to run on sm_{asked}: \
         leave the architecture out, or name that one",
        module.target
    ))
}
