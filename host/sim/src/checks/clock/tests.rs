use super::*;

#[test]
fn a_join_takes_the_later_time_and_merges_runs() {
    let mut steps = Steps::over(0..32, 5);
    steps.join(&Steps::over(32..64, 5));
    assert_eq!(steps, Steps::over(0..64, 5));
    steps.join(&Steps::of_lanes(48, |lane| if lane % 2 == 0 { 9 } else { 1 }));
    assert_eq!([47, 48, 49, 65, 80].map(|agent| steps.time_of(agent)), [5, 9, 5, 1, 0]);
}

#[test]
fn a_tree_keeps_each_cluster_apart() {
    let tree = (0..100).fold(Tree::default(), |tree, cluster| {
        tree.joined(&Tree::single(cluster, Steps::over(0..1, cluster + 1)))
    });
    let clock = Clock::imported(&tree, 7);
    assert_eq!(clock.near.time_of(0), 8);
    assert!((0..100).all(|cluster| clock.far.time_of(cluster, 0) == cluster + 1));
    assert_eq!(clock.far.time_of(100, 0), 0);
}
