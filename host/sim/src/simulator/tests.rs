use warplab_ptx::launch::Configuration;

use super::*;

/// A launch's work is bounded by the regions that it touches and by these tables, so if they
/// stop growing, so does its cost.
#[test]
fn a_long_life_leaves_nothing_behind() {
    let text = ".version 8.4 .target sm_90 .address_size 64 .global .u32 launches;
        .entry count(.param .u64 out) { .reg .b32 n; .reg .b64 at; .shared .b32 S[64];
        ld.param.u64 at, [out]; atom.global.add.u32 n, [launches], 1;
        st.shared.u32 [S], n; st.global.u32 [at], n; }";
    let module = Module::parse(text).unwrap();
    let one =
        Configuration { grid: [1; 3], cluster: [1; 3], block: [1; 3], dynamic_shared_bytes: 0 };
    let launch = ValidLaunch::new(&module, "count", one, 1024).unwrap();
    let mut simulator = Simulator::new(Settings::default());
    let mut sizes = Vec::new();
    for number in 0..100_000_u32 {
        let contents = Contents::Uninitialised;
        let out =
            simulator.allocate(Buffer { name: "out", element: Type::U32, shape: &[1], contents });
        assert_eq!(simulator.launch(&launch, &[out.to_le_bytes().into()]).unwrap().faults, []);
        assert_eq!(simulator.read(out, 4).unwrap(), number.to_le_bytes());
        simulator.free(out).unwrap();
        let decoded = simulator.modules.values().flat_map(LoadedModule::regions).count();
        sizes.push((simulator.global.regions.len(), decoded));
    }
    assert_eq!(sizes[2000], sizes[99_999]);
}
