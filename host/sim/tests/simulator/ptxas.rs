//! Holds the simulator's verdict on damaged PTX against that of ptxas.

use warplab_ptx::launch::Configuration;
use warplab_ptx::{Module, ValidLaunch, ptxas};
use warplab_sim::{Error, Settings, Simulator, h100};

/// What nvcc and rust-cuda made, from sm_75 to sm_90a.
const MODULES: [&str; 6] = [
    crate::nvcc::PTX,
    include_str!("../../../../gpu/ptx/teaching.ptx"),
    include_str!("../../../../gpu/ptx/safe.ptx"),
    include_str!("../../../../gpu/ptx/turing.ptx"),
    include_str!("../../../../gpu/ptx/ampere.ptx"),
    include_str!("../../../../gpu/ptx/hopper.ptx"),
];
const MODIFIERS: &str = "b8 b16 b32 b64 u8 u16 u32 u64 s16 s32 s64 f16 f16x2 bf16 f32 f64 pred rn rz rni rzi approx \
    ftz sat lo hi wide cc uni sync aligned global shared local const param volatile relaxed acquire release gpu cta \
    cluster nc v2 v4 eq lt lo ltu and add";
const NUMBERS: [&str; 4] = ["1", "0f3F800000", "0d3FF0000000000000", "%tid.x"];
const HEADERS: [(&str, &str); 6] = [
    ("6.3", "sm_75"),
    ("7.0", "sm_80"),
    ("7.8", "sm_90"),
    ("8.0", "sm_90"),
    ("8.4", "sm_75"),
    ("8.4", "sm_86"),
];

/// Each different form of instruction in a module, with the declarations of its function's registers.
/// It has to stand alone, so those that name anything else are left out.
fn instructions(text: &str) -> Vec<(String, String)> {
    let (mut found, mut registers) = (std::collections::BTreeMap::new(), String::new());
    for line in text.lines().map(|line| line.split("//").next().unwrap().trim()) {
        if line.contains(".entry") || line.contains(".func") {
            registers.clear();
        } else if line.starts_with(".reg") && line.contains('<') {
            registers += line;
        } else if let Some((opcode, operands)) = line.split_once(char::is_whitespace) {
            let code = format!("{opcode} {}", operands.trim());
            found.entry(opcode).or_insert((registers.clone(), code));
        }
    }
    found
        .into_values()
        .filter(|(_, code)| code.starts_with(char::is_alphabetic) && !code.contains(" : "))
        .collect()
}

fn mutate(code: &str, registers: &str, chance: &mut fastrand::Rng) -> String {
    let (opcode, operands) = code.trim_end_matches(';').split_once(' ').unwrap();
    let (mut modifiers, mut operands): (Vec<_>, Vec<_>) =
        (opcode.split('.').collect(), operands.split(", ").collect());
    let modifier = chance.choice(MODIFIERS.split_whitespace().collect::<Vec<_>>()).unwrap();
    let families = registers.split(['%', '<']).skip(1).step_by(2).map(|name| format!("%{name}1"));
    let others: Vec<String> = families.chain(NUMBERS.map(String::from)).collect();
    let (at, operand) = (chance.usize(1..=modifiers.len()), chance.usize(..operands.len()));
    match chance.u8(..8) {
        0 if at < modifiers.len() => _ = modifiers.remove(at),
        1 | 2 if at < modifiers.len() => modifiers[at] = modifier,
        0..=3 => modifiers.insert(at, modifier),
        4 => _ = operands.remove(operand),
        _ => operands[operand] = chance.choice(&others).unwrap(),
    }
    format!("{} {};", modifiers.join("."), operands.join(", "))
}

/// The instruction is never reached, so only loading it is judged.
fn wrap((version, target): (&str, &str), registers: &str, code: &str) -> String {
    format!(
        ".version {version}\n.target {target}\n.address_size 64\n.entry test() {{ {registers} ret;\n{code}\n}}"
    )
}

fn we_accept(ptx: &str) -> Result<(), Error> {
    let one =
        Configuration { grid: [1; 3], cluster: [1; 3], block: [1; 3], dynamic_shared_bytes: 0 };
    let launch = ValidLaunch::new(&Module::parse(ptx)?, "test", one, h100::MAX_SHARED_BYTES)?;
    Simulator::new(Settings::default()).launch(&launch, &[]).map(drop)
}

/// docs/checker.md has the figures that this prints. `MUTATION_SEED` draws other mutants.
#[test]
#[ignore = "needs ptxas"]
fn mutants_get_the_verdict_of_ptxas() {
    let seed = std::env::var("MUTATION_SEED").map_or(1, |seed| seed.parse().unwrap());
    let (mut chance, newest) = (fastrand::Rng::with_seed(seed), ("8.4", "sm_90a"));
    let theirs = |ptx: &str| {
        let target = if ptx.contains("sm_90a") { "sm_90a" } else { "sm_90" };
        ptxas::assemble(ptx, &["-O0", "-arch", target]).expect("ptxas is on the PATH")
    };
    let mut sound: Vec<_> = MODULES.into_iter().flat_map(instructions).collect();
    sound.sort_by(|a, b| a.1.cmp(&b.1));
    sound.dedup_by(|a, b| a.1.split(' ').next() == b.1.split(' ').next());
    sound.retain(|(registers, code)| theirs(&wrap(newest, registers, code)).is_ok());

    // By whether ptxas accepts, and whether we do.
    let mut counts = [[0; 2]; 2];
    for (registers, code) in sound.iter().flat_map(|instruction| [instruction; 10]) {
        let ptx = match chance.u8(..8) {
            0 => wrap(chance.choice(HEADERS).unwrap(), registers, code),
            _ => wrap(newest, registers, &mutate(code, registers, &mut chance)),
        };
        let (theirs, ours) = (theirs(&ptx), we_accept(&ptx));
        counts[usize::from(theirs.is_ok())][usize::from(ours.is_ok())] += 1;
        if theirs.is_ok() != ours.is_ok() {
            println!("{}\n    {:?} {:?}", ptx.lines().nth(4).unwrap(), theirs.err(), ours.err());
        }
    }
    let [[refused, missed], [spurned, accepted]] = counts;
    println!(
        "{} forms. Of {} that ptxas refuses, we refuse {refused}",
        sound.len(),
        refused + missed
    );
    println!("Of {} that it accepts, we accept {accepted}", accepted + spurned);
    assert!(missed * 50 <= refused && spurned * 20 <= accepted && accepted > 100);
}
