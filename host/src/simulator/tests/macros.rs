//! The statements of `cases.txt` that stand for several instructions.

pub fn expand(code: &str) -> String {
    let statement = |text: &str| match &text.split_whitespace().collect::<Vec<_>>()[..] {
        [] => String::new(),
        ["fill"] => fill(),
        ["map", array, element, swizzle, fill, dimensions @ ..] => {
            map(array, [element, swizzle, fill], dimensions)
        }
        ["load", bytes, corner] => load(bytes, corner),
        ["store", corner] => store(corner),
        _ => format!("{text};"),
    };
    code.split(';').map(statement).collect()
}

/// Covers the tile with the operands a, b and c, each rotated by whole 16-bit values.
fn fill() -> String {
    let store = |n: usize| {
        let (operand, shift) = (["a", "b", "c"][n % 3], 16 * (n / 3));
        format!(
            "shl.b64 word, {operand}, {shift}; shr.b64 from, {operand}, {}; or.b64 word, word, from; st.shared.b64 [shared+{}], word;\n",
            64 - shift,
            1024 * n
        )
    };
    (0..8).map(store).collect::<String>() + "fence.proxy.async; bar.sync 0;"
}

/// Builds a tensor map from zeros, for the block's share of the operands or the results, and leaves
/// its address in `descriptor`. Each dimension is `size:stride:tile:step`.
fn map(array: &str, [element, swizzle, fill]: [&str; 3], dimensions: &[&str]) -> String {
    let replace = |field: &str, bits: u32, value: &str| {
        format!(
            "@p tensormap.replace.tile.{field}.shared::cta.b1024.b{bits} [tile+4096], {value};\n"
        )
    };
    let mut fields = replace("global_address", 64, "word")
        + &replace("rank", 32, &(dimensions.len() - 1).to_string())
        + &replace("elemtype", 32, element)
        + &replace("interleave_layout", 32, "0")
        + &replace("swizzle_mode", 32, swizzle)
        + &replace("fill_mode", 32, fill);
    for (n, dimension) in dimensions.iter().enumerate() {
        let [size, stride, tile, step] = dimension.split(':').collect::<Vec<_>>()[..] else {
            panic!("{dimension}")
        };
        for (field, value) in [("global_dim", size), ("box_dim", tile), ("element_stride", step)] {
            fields += &replace(field, 32, &format!("{n}, {value}"));
        }
        if n > 0 {
            fields += &replace("global_stride", 64, &format!("{}, {stride}", n - 1));
        }
    }
    let bytes = if array == "operands" { 4096 } else { 1024 };
    format!(
        "setp.eq.u32 p, thread, 0; setp.lt.u32 q, thread, 32; mov.u32 row, %ctaid.x;
        ld.param.u64 word, [{array}]; mad.wide.u32 word, row, {bytes}, word;
        mov.u64 descriptor, maps; mad.wide.u32 descriptor, row, 128, descriptor;
        st.shared.b64 [shared], a; st.shared.b64 [shared+4096], 0; bar.sync 0;
        {fields} bar.sync 0; @!q bra MAPPED;
        tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned [descriptor], [tile+4096], 128;
        fence.proxy.tensormap::generic.acquire.gpu [descriptor], 128;
        MAPPED: cvta.global.u64 descriptor, descriptor;
        @p mbarrier.init.shared.b64 [tile+6144], 1; fence.proxy.async; bar.sync 0;"
    )
}

/// The wait gives up, so that a wrong count of bytes cannot hang a GPU.
fn load(bytes: &str, corner: &str) -> String {
    let rank = corner.split(',').count();
    format!(
        "@p mbarrier.arrive.expect_tx.shared.b64 _, [tile+6144], {bytes};
        @p cp.async.bulk.tensor.{rank}d.shared::cluster.global.mbarrier::complete_tx::bytes [tile], [descriptor, {{{corner}}}], [tile+6144];
        mov.u32 w0, 0;
        WAIT: mbarrier.test_wait.parity.shared.b64 q, [tile+6144], 0;
        add.u32 w0, w0, 1; setp.lt.and.u32 p, w0, 20000, !q; @p bra WAIT;
        ld.shared.b64 d, [shared]; @!q not.b64 d, d;"
    )
}

fn store(corner: &str) -> String {
    let rank = corner.split(',').count();
    format!(
        "@p cp.async.bulk.tensor.{rank}d.global.shared::cta.bulk_group [descriptor, {{{corner}}}], [tile];
        cp.async.bulk.commit_group; cp.async.bulk.wait_group 0; fence.proxy.async; bar.sync 0;
        ld.global.b64 d, [global];"
    )
}
