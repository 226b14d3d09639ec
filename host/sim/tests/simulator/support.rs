//! Wraps a few instructions in a kernel, and runs it.

use proptest::test_runner::{Config as ProptestConfig, RngSeed};
use warplab_estimate::Views;
use warplab_ptx::launch::Configuration;
use warplab_ptx::{Module, Type, ValidLaunch};
use warplab_sim::{Buffer, Contents, Error, Fault, FaultKind, Findings, Settings, Simulator, h100};

/// A body can use these registers: `t` and `b` for its thread and block, `data` for a buffer of
/// zeroed words and `mine` for the thread's own, `slot` for the thread's word of the shared array
/// `S`, `first` for whether it is thread 0, and `p`, `q`, `x`, `y` and `at` as it likes.
const START: &str = "{ .reg .pred first, p, q; .reg .b32 t, b, slot, x, y; .reg .b64 data, mine, at; \
    mov.u32 t, %tid.x; mov.u32 b, %ctaid.x; setp.eq.u32 first, t, 0; mov.u32 x, %ntid.x; \
    mad.lo.u32 x, b, x, t; ld.param.u64 data, [buffer]; mad.wide.u32 mine, x, 4, data; \
    mov.u32 slot, S; mad.lo.u32 slot, t, 4, slot; mov.u32 x, 0; mov.u32 y, 0;";

pub struct Kernel {
    pub blocks: u32,
    pub threads: u32,
    pub body: String,
    /// Goes before the entry, on the same line.
    pub declarations: &'static str,
    pub cluster: u32,
    pub settings: Settings,
}

pub struct Ran {
    pub data: Vec<u32>,
    pub findings: Findings,
    pub views: Views,
}

pub fn kernel(blocks: u32, threads: u32, body: impl Into<String>) -> Kernel {
    let settings = Settings { budget: Some(2_000_000), ..Settings::default() };
    Kernel { blocks, threads, body: body.into(), declarations: "", cluster: 1, settings }
}

impl Kernel {
    /// The body starts on line 2.
    pub fn ptx(&self) -> String {
        let Self { body, declarations, cluster, .. } = self;
        format!(
            ".version 8.7 .target sm_90a .address_size 64 .shared .align 16 .b8 S[512]; {declarations} \
             .entry test(.param .u64 buffer) .reqnctapercluster {cluster} {START}\n{body}\n}}"
        )
    }

    pub fn try_run(&self) -> Result<Ran, Error> {
        run(&self.ptx(), "test", self.blocks, self.threads, self.settings.clone())
    }

    /// The buffer, after a run that must find no fault.
    #[track_caller]
    pub fn passes(&self) -> Vec<u32> {
        let ran = self.try_run().unwrap();
        assert_eq!(ran.findings.faults, []);
        ran.data
    }

    /// The run must find no fault and no warning.
    #[track_caller]
    pub fn is_clean(&self) {
        let Findings { faults, warnings, .. } = self.try_run().unwrap().findings;
        assert_eq!([faults, warnings].concat(), []);
    }

    /// The run must find no fault, and one warning, of this kind, whose message has these words.
    #[track_caller]
    pub fn warns(&self, kind: FaultKind, words: &str) {
        let Findings { faults, warnings, .. } = self.try_run().unwrap().findings;
        let is_it = matches!(&warnings[..], [it] if it.kind == kind && it.message.contains(words));
        assert!(faults.is_empty() && is_it, "{faults:#?} {warnings:#?}");
    }

    /// The run must find one fault, of this kind, whose message has these words.
    #[track_caller]
    pub fn fails(&self, kind: FaultKind, words: &str) -> Fault {
        let mut faults = self.try_run().unwrap().findings.faults;
        let is_it =
            matches!(&faults[..], [fault] if fault.kind == kind && fault.message.contains(words));
        assert!(is_it, "{faults:#?}");
        faults.remove(0)
    }

    /// It passes as it is, and has a race once `part` is taken out.
    #[track_caller]
    pub fn needs(mut self, part: &str) {
        self.passes();
        assert!(self.body.contains(part));
        self.body = self.body.replacen(part, "", 1);
        self.fails(FaultKind::Race, "");
    }
}

/// Runs a kernel that takes a pointer to a zeroed word for each thread, and 64 more.
pub fn run(
    ptx: &str,
    entry: &str,
    blocks: u32,
    threads: u32,
    settings: Settings,
) -> Result<Ran, Error> {
    let mut simulator = Simulator::new(settings);
    let words = (blocks * threads + 64) as usize;
    let contents = Contents::Zeros;
    let data =
        simulator.allocate(Buffer { name: "data", element: Type::U32, shape: &[words], contents });
    let findings =
        simulator.launch(&launch(ptx, entry, blocks, threads)?, &[data.to_le_bytes().into()])?;
    let data = simulator
        .read(data, 4 * words)?
        .as_chunks()
        .0
        .iter()
        .map(|&word| u32::from_le_bytes(word))
        .collect();
    Ok(Ran { data, findings, views: simulator.into_views().into() })
}

pub fn launch(ptx: &str, entry: &str, blocks: u32, threads: u32) -> Result<ValidLaunch, Error> {
    let configuration = Configuration {
        grid: [blocks, 1, 1],
        cluster: [1; 3],
        block: [threads, 1, 1],
        dynamic_shared_bytes: 256,
    };
    Ok(ValidLaunch::new(&Module::parse(ptx)?, entry, configuration, h100::MAX_SHARED_BYTES)?)
}

/// The same cases every time. `PROPTEST_CASES` asks for more.
pub fn seeded(cases: u32) -> ProptestConfig {
    let cases = std::env::var("PROPTEST_CASES").map_or(cases, |cases| cases.parse().unwrap());
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}
