//! The library, as a user's own tests would call it.

use warplab::ndarray::{Array1, Array2, array, s};
use warplab::{Device, Error, FaultKind, Ptx};

use crate::support::{TEACHING_PTX, racy_tiled};

fn tiled(ptx: &Ptx, a: &Array2<f32>, c: &mut Array2<f32>) -> Result<warplab::Report, Error> {
    let call = ptx.kernel("tiled").slice("a", a).slice("b", a).output("c", c);
    call.value(2_usize).value(2_usize).value(2_usize).launch(
        &Device::simulator(),
        [1, 1, 1],
        [2, 1, 1],
    )
}

#[test]
fn arrays_of_any_layout_go_in() {
    let a = Array2::from_shape_fn((6, 5), |(i, j)| (i * 5 + j) as f32);
    let (left, right) = (a.slice(s![..;2, ..]), a.t());
    assert_eq!(Device::simulator().multiply(&left, &right).unwrap(), left.dot(&right));
}

#[test]
fn faults_are_values_and_errors_are_typed() {
    let (a, mut c) = (array![[1.0, 2.0], [3.0, 4.0]], Array2::zeros((2, 2)));
    let sound = Ptx::parse(TEACHING_PTX).unwrap();
    assert!(tiled(&sound, &a, &mut c).unwrap().faults.is_empty());
    assert_eq!(c, a.dot(&a));

    let racy = Ptx::parse(racy_tiled()).unwrap();
    let faults = tiled(&racy, &a, &mut c).unwrap().faults;
    assert_eq!((faults[0].kind, faults[0].parties.len()), (FaultKind::Race, 2));
    let device = Device::simulator();
    assert_eq!(device.verify(&racy, "tiled", "tiled").unwrap().unwrap().shape, [1, 1, 1]);

    assert!(matches!(Ptx::parse("not PTX"), Err(Error::Invalid(_))));
    assert!(matches!(
        sound.kernel("tiled").launch(&device, [1; 3], [1; 3]),
        Err(Error::Invalid(_))
    ));
    assert!(matches!(device.multiply(&a, &Array2::zeros((3, 1))), Err(Error::Invalid(_))));
    assert!(matches!(device.add(&array![1.0_f64], &array![1.0]), Err(Error::Invalid(_))));
}

fn add_from_several_threads(device: &Device) {
    std::thread::scope(|scope| {
        for thread in 0..4 {
            scope.spawn(move || {
                let a = Array1::from_iter(0..1000) * thread;
                assert_eq!(device.add(&a, &a).unwrap(), &a * 2);
            });
        }
    });
}

#[test]
fn the_simulator_serves_several_threads() {
    add_from_several_threads(&Device::simulator());
}

#[test]
#[ignore = "needs a GPU"]
fn the_gpu_serves_several_threads() {
    add_from_several_threads(&Device::gpu().unwrap());
}
