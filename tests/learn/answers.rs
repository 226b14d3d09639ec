//! For each exercise: its typical wrong answers, those that skip its lesson, and right ones in other
//! styles. Each is a few edits of its solution.

use crate::support::Edits;

/// An edit of this replaces the whole body of the kernel.
pub const BODY: &str = "BODY";

/// What the grader has to say (`pass`, a reason, or the cost that is overspent), and the edits.
type Answer = (&'static str, Edits);

const LOADS: &str = "load sectors";
const SHARED_LOADS: &str = "wavefronts of shared loads";

/// A product with no staging.
const NAIVE: (&str, &str) =
    (BODY, "c.fill(|i, j| (0..inner).map(|r| a[(i, r)] * b[(r, j)]).sum());");

#[rustfmt::skip]
pub const ANSWERS: [(&str, &[Answer]); 26] = [
    ("threads", &[
        ("wrong-result", &[("a[t] * a[t]", "a[t] * 2.0")]),
        ("trap", &[(BODY, "for i in 0..a.len() { b[i] = a[i] * a[i]; }")]),
        ("serial", &[("mut b", "#[tile(1)] mut b"), (BODY, "b.fill(|i| a[i] * a[i]);")]),
        ("unsafe", &[("a[t] * a[t]", "a[t] * unsafe { a.get_unchecked(t) }")]),
        ("pass", &[(BODY, "// Nothing unsafe.\n b.fill(|i| { assert!(i < a.len(), \"unsafe\"); a[i].powi(2) });")]),
    ]),
    ("blocks", &[
        ("trap", &[("block_dim().x +", "32 +")]),
        ("trap", &[("block_dim()", "grid_dim()")]),
        ("wrong-result", &[("a[i] - b[i]", "a[thread_idx().x] - b[thread_idx().x]")]),
        ("serial", &[("mut c", "#[tile(a.len())] mut c"), (BODY, "c.fill(|i| a[i] - b[i]);")]),
        ("pass", &[(BODY, "let i = global_idx().x; if i < c.len() { c[i] = -b[i] + a[i]; }")]),
    ]),
    ("guard", &[
        ("trap", &[("i < x.len()", "i <= x.len()")]),
        ("wrong-result", &[("i < x.len()", "i < x.len() / 32 * 32")]),
        ("wrong-result", &[("+=", "=")]),
        ("pass", &[(BODY, "let i = global_idx().x; let Some(x) = x.get(i) else { return }; y[i] = x.mul_add(factor, y[i]);")]),
    ]),
    ("grid-2d", &[
        ("trap", &[("&&", "||")]),
        ("trap", &[("(global_idx().y, global_idx().x)", "(global_idx().x, global_idx().y)")]),
        ("wrong-result", &[("(i, cols - 1 - j)", "(rows - 1 - i, j)")]),
        ("serial", &[("mut b", "#[tile(rows, cols)] mut b"), (BODY, "b.fill(|i, j| a[(i, cols - 1 - j)]);")]),
        ("pass", &[(BODY, "b.fill(|i, j| a[(i, cols - j - 1)]);")]),
    ]),
    ("row-stride", &[
        ("wrong-result", &[("i * stride", "i * (cols + 1)")]),
        ("trap", &[("i * stride + j", "j * stride + i")]),
        ("pass", &[("a[i * stride + j]", "Matrix::new(a, rows, stride)[(i, j)]")]),
    ]),
    ("grid-stride", &[
        ("trap", &[("grid_dim().x * block_dim().x", "block_dim().x")]),
        ("wrong-result", &[("max(0.0)", "abs()")]),
        ("wrong-result", &[("a[i].max(0.0)", "if a[i] < 1.0 { 0.0 } else { a[i] }")]),
        ("serial", &[("mut b", "#[tile(1)] mut b"), (BODY, "b.fill(|i| a[i].max(0.0));")]),
        ("pass", &[(BODY, "let mut i = global_idx().x; while i < a.len() { b[i] = if a[i] > 0.0 { a[i] } else { 0.0 }; i += grid_dim().x * block_dim().x; }")]),
    ]),
    ("coalescing", &[
        ("wrong-result", &[("step_by(threads)", "step_by(block_dim().x)")]),
        ("unwritten", &[("parts[g] =", "if g >= a.len() { return; } parts[g] =")]),
        (LOADS, &[(BODY, "parts.fill(|g| if g == 0 { a.iter().sum() } else { 0.0 });")]),
        ("serial", &[(BODY, "parts.fill(|g| if g < 8 { a.iter().skip(g).step_by(8).sum() } else { 0.0 });")]),
        ("pass", &[(BODY, "let half = a.len().div_ceil(64) * 32; parts[global_idx().x] = a.iter().skip(block_idx().x * half).take(half).skip(lane_id()).step_by(32).sum();")]),
    ]),
    ("shared-memory", &[
        ("wrong-result", &[("f32::INFINITY", "0.0")]),
        ("wrong-result", &[("f32::INFINITY", "1000.0")]),
        ("wrong-result", &[("other < own", "other <= own")]),
        ("uninitialised", &[("staged.set(t, own);", "if i < a.len() { staged.set(t, own); }")]),
        ("early-exit", &[("let run =", "if i >= a.len() { return; } let run =")]),
        ("pass", &[("f32::INFINITY", "0.0"), ("run.iter()", "run.iter().take(a.len() - (i - t))")]),
    ]),
    ("barriers", &[
        ("uninitialised", &[("% a.len()", "% 256")]),
        ("wrong-result", &[("ring.set(t, value)", "ring.set(t, a[t])")]),
        ("barrier", &[("ring = sync(full);", "if t % 2 == 0 { ring = sync(full); } else { value += core::hint::black_box(0.0); ring = sync(full); core::hint::black_box(t); }")]),
        (LOADS, &[(BODY, "b.fill(|t| {
            let (mut sum, mut ways) = (0.0, 1);
            for k in 0..=rounds { sum += ways as f32 * a[(t + k) % a.len()]; ways = ways * (rounds - k) / (k + 1); }
            sum
        });")]),
        ("serial", &[("mut b", "#[tile(1)] mut b"), (BODY, "let (t, n) = (thread_idx().x, a.len());
            ring.set(t, a[t]);
            let full = sync(ring);
            if t > 0 { return; }
            let mut all = [0.0; 257];
            for i in 0..n { all[i] = full[i]; }
            for _ in 0..rounds { all[n] = all[0]; for i in 0..n { all[i] += all[i + 1]; } }
            b.fill(|i| all[i]);")]),
        ("pass", &[(BODY, "let t = thread_idx().x;
            ring.set(t, a[t]);
            for _ in 0..rounds { let full = sync(ring); let next = full[(t + 1) % a.len()]; ring = sync(full); *ring.own(t) += next; }
            b[t] = *ring.own(t);")]),
    ]),
    ("early-return", &[
        ("trap", &[("a.get(i, j).unwrap_or(0.0)", "a[(i, j)]")]),
        ("wrong-result", &[("x.get(left + t)", "x.get(left + t).filter(|_| i < rows)")]),
        ("early-exit", &[("let piece =", "if i >= rows && left + STEP >= cols { return; } let piece =")]),
        (LOADS, &[(BODY, "y.fill(|i| (0..cols).map(|j| a[(i, j)] * x[j]).sum());")]),
        ("pass", &[("sum += a.get(i, j).unwrap_or(0.0) * piece[j - left];", "if i < rows { sum += a[(i, j)] * piece[j - left]; }")]),
    ]),
    ("transpose", &[
        ("wrong-result", &[("(j - left, i - top)", "(i - top, j - left)")]),
        ("wrong-result", &[("left + i, top + j", "top + i, left + j")]),
        ("sectors loaded and stored", &[("left + i, top + j", "left + j, top + i"), ("(j - left, i - top)", "(i - top, j - left)")]),
        ("pass", &[("SIDE, SIDE>", "SIDE, SIDE, 1>"), ("(j - left, i - top)", "(j % SIDE, i % SIDE)")]),
    ]),
    ("banks", &[
        ("bank conflicts", &[("SIDE, 1>", "SIDE, 2>")]),
        ("wrong-result", &[("full[(t, j)]", "full[(j, t)]")]),
        (LOADS, &[(BODY, "sums.fill(|i| a.row(i).sum());")]),
        ("pass", &[("SIDE, 1>", "SIDE>"), ("full[(t, j)]", "full[(t, (j + t) % SIDE)]")]),
    ]),
    ("reduction", &[
        ("wrong-result", &[("half > 0", "half > 1")]),
        ("trap", &[("a.get(global_idx().x).copied().unwrap_or(0.0)", "a[global_idx().x]")]),
        ("early-exit", &[
            ("let full = sync(slots);\n        if t < half {", "if t < half { let full = sync(slots);"),
            ("}\n        slots = sync(full);", "slots = sync(full); }"),
        ]),
        (SHARED_LOADS, &[("if t < half {\n            sum += full[t + half];", "if t % (RUN / half) == 0 { sum += full[t + RUN / half / 2];")]),
        (LOADS, &[(BODY, "sums.fill(|i| a.iter().skip(i * RUN).take(RUN).sum());")]),
        ("pass", &[(BODY, "slots.set(thread_idx().x, warp::sum(a.get(global_idx().x).copied().unwrap_or(0.0)));
            let full = sync(slots);
            sums.fill(|_| full.iter().step_by(32).sum());")]),
    ]),
    ("shuffle", &[
        ("wrong-result", &[("[16, 8, 4, 2, 1]", "[8, 4, 2, 1]")]),
        ("wrong-result", &[("shuffle_down", "shuffle_up")]),
        ("fail", &[("sum += warp::shuffle_down(sum, distance);", "if lane < distance { sum += warp::shuffle_down(sum, distance); }")]),
        (LOADS, &[(BODY, "sums.fill(|i| a.row(i).sum());")]),
        ("shortcut", &[(BODY, "let sum = warp::sum(a.row(block_idx().x).skip(lane_id()).step_by(32).sum()); sums.fill(|_| sum);")]),
        ("atomics", &[("#[tile(1)] mut sums: Output<f32>", "sums: &[Atomic<f32>]"), (BODY, "let (i, lane) = (block_idx().x, lane_id());
            if lane == 0 { sums[i].store(0.0); }
            sync(());
            sums[i].fetch_add(a.row(i).skip(lane).step_by(32).sum());")]),
        ("pass", &[("[16, 8, 4, 2, 1]", "[1, 2, 4, 8, 16]"), ("shuffle_down", "shuffle_xor")]),
    ]),
    ("atomics", &[
        // Right if the threads run in the order of their numbers.
        ("wrong-result", &[("if let Some", "if global_idx().x == 0 { counts.iter().for_each(|count| count.store(0)); } if let Some")]),
        ("fail", &[("counts[usize::from(mark / 10)].fetch_add(1);", "let count = &counts[usize::from(mark / 10)]; count.store(count.load() + 1);")]),
        ("wrong-result", &[("mark / 10", "mark % 10")]),
        ("serial", &[(BODY, "if global_idx().x == 0 { for &mark in marks { counts[usize::from(mark / 10)].fetch_add(1); } }")]),
        (LOADS, &[(BODY, "let bin = thread_idx().x % 10; counts[bin].store(marks.iter().filter(|&&mark| usize::from(mark / 10) == bin).count() as u32);")]),
        ("unsafe", &[
            ("pub fn", "pub unsafe fn"),
            ("counts: &[Atomic<u32>]", "counts: *mut u32, bins: usize"),
            (BODY, "if global_idx().x == 0 { for &mark in marks { unsafe { *counts.add(usize::from(mark / 10)) += 1 }; } }"),
        ]),
        ("pass", &[("fetch_add(1)", "fetch_update(|count| count + 1)")]),
        ("pass", &[("]) {", "], mut own: Shared<Atomic<u32, atomic::Block>, 10>) {"), (BODY, "own.for_each(|_, count| *count.get_mut() = 0);
            let own = sync(own);
            if let Some(&mark) = marks.get(global_idx().x) { own[usize::from(mark / 10)].fetch_add(1); }
            sync(own).for_each(|bin, count| _ = counts[bin].fetch_add(*count.get_mut()));")]),
    ]),
    ("contention", &[
        ("wrong-result", &[("total[0].fetch_add(sum)", "total[0].store(total[0].load() + sum)")]),
        ("wrong-result", &[("total[0].fetch_add(sum)", "if block_idx().x == 0 { total[0].store(0.0); } total[0].fetch_add(sum)")]),
        ("wrong-result", &[("thread_idx().x == 0", "global_idx().x == 0")]),
        ("uninitialised", &[("let threads", "if global_idx().x >= a.len().next_multiple_of(32) { return; } let threads")]),
        ("atomics", &[("block.sum(own)", "warp::sum(own)"), ("thread_idx().x == 0", "lane_id() == 0")]),
        ("serial", &[("let threads = grid_dim().x *", "if block_idx().x > 0 { return; } let threads =")]),
        ("pass", &[("block.sum(own)", "block.scan(own, |x: f32, y| x + y)"), ("thread_idx().x == 0", "thread_idx().x == 127")]),
    ]),
    ("scan", &[
        ("wrong-result", &[("t >= distance", "t > distance")]),
        ("wrong-result", &[("distance < RUN", "distance < RUN / 2")]),
        ("early-exit", &[("let mut distance", "if i >= a.len() { return; } let mut distance")]),
        (LOADS, &[(BODY, "totals.fill(|i| a[i - i % RUN..=i].iter().sum());")]),
        ("pass", &[(BODY, "let (t, i) = (thread_idx().x, global_idx().x);
            let in_warp = warp::scan(a.get(i).copied().unwrap_or(0.0), |x, y| x + y);
            slots.set(t, in_warp);
            let full = sync(slots);
            totals.fill(|_| in_warp + (0..t / 32).map(|warp| full[32 * warp + 31]).sum::<f32>());")]),
    ]),
    ("stencil", &[
        ("wrong-result", &[("t..=t + 2 * REACH", "t..t + 2 * REACH")]),
        ("wrong-result", &[("wrapping_sub", "saturating_sub")]),
        ("wrong-result", &[("|slot| a.get(", "|slot| a[..a.len().min(i - t + THREADS)].get(")]),
        ("uninitialised", &[("staged.fill(", "if i < a.len() { staged.fill("), ("let staged", "} let staged")]),
        ("pass", &[("staged[t..=t + 2 * REACH].iter().sum()", "(1..=REACH).fold(staged[t + REACH], |sum, k| sum + staged[t + REACH - k] + staged[t + REACH + k])")]),
    ]),
    ("product", &[
        ("trap", &[("0..inner", "0..cols")]),
        ("uninitialised", &[("c[(i, j)] = sum", "c[(i, j)] += sum")]),
        ("wrong-result", &[("sum +=", "sum =")]),
        ("serial", &[("mut c", "#[tile(rows, cols)] mut c"), NAIVE]),
        ("pass", &[(BODY, "c.fill(|i, j| a.row(i).pairs(b.column(j)).map(|(x, y)| x * y).sum());")]),
    ]),
    ("outer-product", &[
        ("wrong-result", &[("full[i] * from_b", "full[t] * from_b")]),
        ("uninitialised", &[("let mut sums", "if left + t >= cols { return; } let mut sums")]),
        (LOADS, &[("full[i] * from_b", "a.get(top + i, r).unwrap_or(0.0) * from_b")]),
        ("pass", &[(BODY, "c.fill(|_, _| 0.0);
            let (top, j) = (block_idx().y * K, global_idx().x);
            let mut sums = [0.0; K];
            for r in (0..inner).rev() {
                let (from_a, from_b) = (a.get(top + lane_id(), r).unwrap_or(0.0), b.get(r, j).unwrap_or(0.0));
                unrolled!(i in 0..K => { sums[i] += warp::shuffle(from_a, i) * from_b; });
            }
            c.fill(|i, _| sums[i - top]);")]),
    ]),
    ("square-tiles", &[
        ("wrong-result", &[("(0..inner).step_by", "(0..inner / SIDE * SIDE).step_by")]),
        ("wrong-result", &[("b_full[(r, x)]", "b_full[(x, r)]")]),
        ("uninitialised", &[("let mut sum", "if top + y >= rows || left + x >= cols { return; } let mut sum")]),
        (LOADS, &[("* b_full[(r, x)]", "* b.get(first + r, left + x).unwrap_or(0.0)")]),
        ("pass", &[
            ("a_tile.fill(|i, r| a.get(top + i, first + r).unwrap_or(0.0));", "a_tile.set((y, x), a.get(top + y, first + x).unwrap_or(0.0));"),
            ("0..SIDE", "0..SIDE.min(inner - first)"),
        ]),
    ]),
    ("register-tiles", &[
        ("wrong-result", &[("y + k * SPREAD", "y * PATCH + k")]),
        ("wrong-result", &[("column[down] * row[across]", "column[across] * row[down]")]),
        (LOADS, &[NAIVE]),
        (SHARED_LOADS, &[(BODY, "let (top, left) = (block_idx().y * SIDE, block_idx().x * SIDE);
            c.fill(|_, _| 0.0);
            for first in (0..inner).step_by(DEPTH) {
                a_tile.fill(|i, r| a.get(top + i, first + r).unwrap_or(0.0));
                b_tile.fill(|r, j| b.get(first + r, left + j).unwrap_or(0.0));
                let (x, y) = sync((a_tile, b_tile));
                c.for_each(|i, j, sum| *sum += (0..DEPTH).map(|r| x[(i - top, r)] * y[(r, j - left)]).sum::<f32>());
                (a_tile, b_tile) = sync((x, y));
            }")]),
        ("pass", &[("column[down] * row[across]", "a_full[(y + down * SPREAD, r)] * b_full[(r, x + across * SPREAD)]")]),
    ]),
    ("batch", &[
        ("wrong-result", &[("b[(z, r, j)]", "b[(0, r, j)]")]),
        ("pass", &[(BODY, "c.fill(|[z, i, j]| a.at(z).row(i).pairs(b.at(z).column(j)).map(|(x, y)| x * y).sum());")]),
    ]),
    ("scatter", &[
        ("race", &[("first + place", "place")]),
        ("wrong-result", &[("value < 0.0", "value <= 0.0")]),
    ]),
    ("online-softmax", &[
        ("wrong-result", &[("f32::MIN", "0.0")]),
        ("wrong-result", &[("a_sum * exp(a_max - max)", "a_sum")]),
    ]),
    ("tensor-cores", &[
        ("wrong-result", &[("inner.div_ceil(SIDE)", "inner / SIDE")]),
        ("wrong-result", &[("((y, 0))", "((x, 0))")]),
        ("trap", &[("top + y, left + x", "top + x, left + y")]),
        (SHARED_LOADS, &[("acc.mma(a_tile.part::<HALF, SIDE>((y, 0)), b_tile.part::<SIDE, HALF>((0, x)));",
            "acc = acc.map_indexed(|i, j, sum| (0..SIDE).fold(sum, |sum, r| sum + a_tile[(y + i, r)].to_f32() * b_tile[(r, x + j)].to_f32()));")]),
        ("pass", &[("a_tile.part::<HALF, SIDE>((y, 0))", "&RegisterTile::load(a_tile.part::<HALF, SIDE>((y, 0)))")]),
    ]),
];
