//! One simulator, over many launches.

use warplab_ptx::Type;
use warplab_sim::FaultKind::{self, *};
use warplab_sim::{Buffer, Contents, Settings, Simulator};

use crate::support::{Kernel, kernel, launch};

const FIRST_HALF: &str = "st.global.u32 [mine], 1;";
const SECOND_HALF: &str = "ld.global.u32 x, [data]; st.global.u32 [mine+8], x;";

/// With the address of four uninitialised words.
fn simulator() -> (Simulator, u64) {
    let mut simulator = Simulator::new(Settings::default());
    let contents = Contents::Uninitialised;
    let address =
        simulator.allocate(Buffer { name: "c", element: Type::U32, shape: &[2, 2], contents });
    (simulator, address)
}

fn faults(simulator: &mut Simulator, body: &str, address: u64) -> Vec<FaultKind> {
    let launch = launch(&kernel(1, 2, body).ptx(), "test", 1, 2).unwrap();
    let findings = simulator.launch(&launch, &[address.to_le_bytes().into()]).unwrap();
    findings.faults.iter().map(|fault| fault.kind).collect()
}

#[test]
fn launches_follow_each_other_over_the_same_buffers() {
    let (mut simulator, c) = simulator();
    assert_eq!(faults(&mut simulator, FIRST_HALF, c), []);
    assert_eq!(
        simulator.unwritten(c, 16).map(|fault| (fault.kind, fault.count)),
        Some((Unwritten, 2))
    );
    assert_eq!(faults(&mut simulator, SECOND_HALF, c), []);
    assert_eq!(simulator.unwritten(c, 16), None);
}

#[test]
fn each_launch_has_its_own_faults_and_one_does_not_stop_the_next() {
    let (mut simulator, c) = simulator();
    assert_eq!(faults(&mut simulator, SECOND_HALF, c), [Uninitialised]);
    assert_eq!(faults(&mut simulator, "st.global.u32 [data], t;", c), [Race]);
    assert_eq!(faults(&mut simulator, "trap;", c), [Trap]);
    assert_eq!(faults(&mut simulator, FIRST_HALF, c), []);
    assert_eq!(simulator.read(c + 4, 4).unwrap(), 1_u32.to_le_bytes());
}

#[test]
fn what_the_host_writes_counts_as_written() {
    let (mut simulator, c) = simulator();
    simulator.write(c, &7_u32.to_le_bytes()).unwrap();
    assert_eq!(faults(&mut simulator, SECOND_HALF, c), []);
    assert_eq!(simulator.read(c + 12, 4).unwrap(), 7_u32.to_le_bytes());
    assert_eq!(simulator.unwritten(c, 16).unwrap().target.unwrap().index, 1);
    assert!(simulator.write(c + 13, &[0; 4]).is_err() && simulator.read(c - 1, 1).is_err());
}

#[test]
fn a_freed_buffer_is_gone() {
    let (mut simulator, c) = simulator();
    assert!(simulator.free(c + 4).is_err());
    simulator.free(c).unwrap();
    assert!(simulator.free(c).is_err() && simulator.read(c, 4).is_err());
    assert_eq!(faults(&mut simulator, FIRST_HALF, c), [OutOfBounds]);
}

#[test]
fn a_decoded_kernel_takes_new_arguments_and_its_variables_last_until_it_is_unloaded() {
    let body = "atom.global.add.u32 x, [N], 1; st.global.u32 [data], x;";
    let counter = Kernel { declarations: ".global .u32 N = 5;", ..kernel(1, 1, body) };
    let counter = launch(&counter.ptx(), "test", 1, 1).unwrap();
    let (mut simulator, c) = simulator();
    for word in 0..4 {
        if word == 3 {
            simulator.unload(counter.module());
        }
        simulator.launch(&counter, &[(c + 4 * word).to_le_bytes().into()]).unwrap();
    }
    assert_eq!(simulator.read(c, 16).unwrap(), [5, 6, 7, 5].map(u32::to_le_bytes).concat());
}

#[test]
fn it_can_move_to_another_thread() {
    let (mut simulator, c) = simulator();
    assert_eq!(
        std::thread::spawn(move || faults(&mut simulator, FIRST_HALF, c)).join().unwrap(),
        []
    );
}
