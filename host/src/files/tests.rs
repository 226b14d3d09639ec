//! The readers against the forms in which files really arrive, and against arbitrary input.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::scalar::with_type;

const MATRIX: Wanted = Wanted { rank: Rank::Matrix, types: &[Element::F32] };
const VECTOR: Wanted = Wanted { rank: Rank::Vector, types: &[Element::F32, Element::I32] };
const ANY: Wanted = Wanted { rank: Rank::Any, types: &[] };

fn file(bytes: impl AsRef<[u8]>, wanted: Wanted) -> Result<Input> {
    let mut bytes = bytes.as_ref();
    let mut on_disk = tempfile::tempfile().unwrap();
    io::Write::write_all(&mut on_disk, bytes).unwrap();
    let size = bytes.len() as u64;
    read_from(&mut bytes, Some((&on_disk, size)), wanted)
}

#[test]
fn a_large_npy_reads_the_same_in_pieces_as_through_a_pipe() {
    let array = Array::from_values(&[1_200_001], 0_i32..).unwrap();
    let mut bytes = Vec::new();
    npy::write(&array, &mut bytes).unwrap();
    let wanted = Wanted { rank: Rank::Any, types: &[] };
    for input in [file(&bytes, wanted), read_from(&mut &bytes[..], None, wanted)] {
        assert!(input.unwrap().array.values::<i32>() == array.values::<i32>());
    }
}

fn contents(input: &Input) -> (Vec<usize>, Vec<f64>) {
    let array = &input.array;
    (array.shape.clone(), (0..array.len()).map(|index| array.get(index).to_f64()).collect())
}

fn complaint(bytes: impl AsRef<[u8]>, wanted: Wanted) -> String {
    match file(&bytes, wanted) {
        Err(Error::Invalid(message)) => message,
        other => panic!(
            "{:?} gave {:?}",
            bytes.as_ref().escape_ascii(),
            other.map(|input| contents(&input))
        ),
    }
}

fn assert_reads_as_clean(text: &[u8], notes: &[&str]) {
    let shown = text.escape_ascii().to_string();
    let input = file(text, MATRIX).unwrap_or_else(|error| panic!("{shown}: {error}"));
    assert_eq!(contents(&input), (vec![2, 3], vec![1.5, -2.0, 3.0, 4.0, 5.25, 6000.0]), "{shown}");
    assert_eq!(input.notes.len(), notes.len(), "{shown}: {:?}", input.notes);
    for (note, word) in input.notes.iter().zip(notes) {
        assert!(note.contains(word), "{shown}: {note}");
    }
}

#[test]
fn every_dialect_reads_as_the_clean_table() {
    for text in [
        "1.5,-2,3\n4,5.25,6000\n",
        "1.5, -2, 3\r\n4, 5.25, 6e3",
        "1.5,-2,3\r4,5.25,6000\r",
        "1,5;-2;3\n4;5,25;6000\n",
        "1,5;-2;3\n4;5,25;6\u{202f}000\n",
        "1.5;-2;3\n4;5.25;6000\n",
        "1.5\t-2\t3\n4\t5.25\t6000\n",
        "1,5\t-2\t3\n4\t5,25\t6000\n",
        "1.5,\t-2,\t3\n4,\t5.25,\t6000\n",
        "  1.5   -2  3 \n  4   5.25  +6000 \n",
        "1.500000000000000000e+00 -2.0e+00 3.0e+00\n4.0e+00 5.25e+00 6.0D+03\n",
        "[[ 1.5  -2.    3.  ]\n [ 4.    5.25  6000.]]\n",
        "[[ 1.5  -2.\n   3.  ]\n [ 4.    5.25\n  6000.]]\n",
        "[\n  [\n    1.5,\n    -2,\n    3\n  ],\n  [4, 5.25, 6000,],\n]\n",
        "[1.5, -2, 3]\n[4, 5.25, 6000]\n",
        "{{1.5, -2, 3}, {4, 5.25, 6000}}",
        "1.5 -2 3; 4 5.25 6000",
        "1.5,-2,3;4,5.25,6000\n",
        "[1.5 -2 3; 4 5.25 6000];",
        "\"1.5 -2 3\"\n'4' '5.25' '6000'\n",
        "1.5 -2 3;\n4 5.25 6000;\n",
        "\"1.5\",\"-2\",\"3\"\n\"4\",\"5.25\",\"6,000.0\"\n",
        "\"1,5\",-2,3\n4,\"5,25\",6000\n",
        "\u{feff}1.5,−2,3\n4,5.25,6000\u{a0}\n",
    ] {
        assert_reads_as_clean(text.as_bytes(), &[]);
    }
}

#[test]
fn utf16_reads_in_either_byte_order() {
    let units = || "\u{feff}1.5\t-2\t3\r\n4\t5.25\t6000\r\n".encode_utf16();
    assert_reads_as_clean(&units().flat_map(u16::to_le_bytes).collect::<Vec<_>>(), &[]);
    assert_reads_as_clean(&units().flat_map(u16::to_be_bytes).collect::<Vec<_>>(), &[]);
}

#[test]
fn whatever_is_skipped_is_mentioned() {
    let cases: &[(&[u8], &[&str])] = &[
        (b"x,y,z\n1.5,-2,3\n4,5.25,6000\n", &["header"]),
        (b"Gr\xf6\xdfe [kg],y,z\n1.5,-2,3\n4,5.25,6000\n", &["header"]),
        (b"Run 5; 6 May 2024,,\n\nx,y,z\n1.5,-2,3\n4,5.25,6000\n", &["2 header lines"]),
        (b"sep=;\n1,5;-2;3\n4;5,25;6000\n", &["header"]),
        (b"Weights, final\n1.5 -2 3\n4 5.25 6000\n", &["header"]),
        (b"My matrix\n[[1.5 -2 3]\n [4 5.25 6000]]\n", &["header"]),
        (b"# x y z\n1.5 -2 3\n% more\n4 5.25 6000\n", &["2 comments"]),
        (b"#x,y,z\n#1,2,3\n1.5,-2,3# first\n4,5.25,6000 // second\n", &["4 comments"]),
        (b"#ID,X,Y\n1.5,-2,3\n4,5.25,6000\n", &["header"]),
        (b"```csv\n1.5,-2,3\n4,5.25,6000\n```\n", &["2 comments"]),
        (
            b"\n\n1.5,-2,3\n,,\n  \n4,5.25,6000\n\"\",\"\",\"\"\n;;\n",
            &["4 empty rows, from line 4"],
        ),
        (b"1.5\t-2\t3\r\n\t\t\r\n4\t5.25\t6000\r\n", &["1 empty row, from line 2"]),
        (b"1.5 -2 3\n  \n4 5.25 6000\n", &["1 empty row"]),
        (b"1,5;-2;3;\n4;5,25;6.000,0;\n", &["edge"]),
        (b",1.5,-2,3,,\n,4,5.25,6000,,\n", &["edge"]),
        (b"A = [1.5 -2 3   % first row\n     4 5.25 6000];", &["comment", "`A =["]),
        (b"a = np.array([[1.5, -2, 3], [4, 5.25, 6000]])", &["np.array("]),
        (b"array([[1.5, -2., 3.],\n  [4., 5.25, 6000.]],\n  dtype=float32)", &["dtype=float32"]),
        (b",0,1,2\n0,1.5,-2,3\n1,4,5.25,6000\n", &["header", "index"]),
        (b",x,y,z\nfirst,1.5,-2,3\nsecond,4,5.25,6000\n", &["header", "index"]),
        (b";x;y;z\n7;1,5;-2;3\n2;4;5,25;6000\n", &["header", "index"]),
        (b"\t0\t1\t2\n0\t1.5\t-2\t3\n1\t4\t5.25\t6000\n", &["header", "index"]),
        (b"     0     1     2\n0  1.5 -2.00     3\n1  4.0  5.25  6000\n", &["header", "index"]),
        (b"\"\",\"V1\",\"V2\",\"V3\"\n\"1\",1.5,-2,3\n\"2\",4,5.25,6000\n", &["header", "index"]),
    ];
    for (text, notes) in cases {
        assert_reads_as_clean(text, notes);
    }
}

#[test]
fn a_damaged_table_is_refused_with_its_line_and_cause() {
    for (text, place, cause) in [
        ("1,2,3\n4,5\n", "line 2", "short"),
        ("1,2\r\n\r\n4,5,6\r\n", "line 3", "long"),
        ("1,2,3\n4,,6\n", "line 2, column 2", "empty"),
        ("1,2,3\n4,5,\n", "line 2, column 3", "empty"),
        (",2,3\n4,5,6\n", "line 1, column 1", "empty"),
        ("1,2,\n4,5,6\n", "line 1, column 3", "empty"),
        ("x,y,z\n1,2,\n4,5,\n", "line 2, column 3", "empty"),
        ("1\n\"\"\n3\n", "line 2", "empty"),
        ("1,2,x\n4,5,6\n", "line 1, column 3", "`x` is not a number"),
        ("l,2,3\n4,5,6\n", "line 1, column 1", "`l` is not a number"),
        ("NA,NA\n4,5\n", "line 1", "`NA` is not a number"),
        ("1,2\n#DIV/0!,5\n3,4\n", "line 2", "`#DIV/0!` is not a number"),
        ("1,2\n#SPILL!,4\n5,6\n", "line 2", "`#SPILL!` is not a number"),
        ("#NV;#NV\n1;2\n", "line 1", "`#NV` is not a number"),
        ("1\n#ЗНАЧ!\n3\n", "line 2", "`#ЗНАЧ!` is not a number"),
        ("1\t#¡VALOR!\n2\t#¿NOMBRE?\n", "line 1", "`#¡VALOR!` is not a number"),
        ("1,2\n#Error,4\n", "line 2", "`#Error` is not a number"),
        ("1,2\n####,4\n", "line 2", "`####` is not a number"),
        ("2.5\n1.#INF\n", "line 2", "`1.#INF` is not a number"),
        ("１０\n2.5\n", "line 1", "`１０` is not a number"),
        ("-1.#IND00\n2.5\n", "line 1", "`-1.#IND00` is not a number"),
        ("1 2 3'", "line 1", "`3'` is not a number"),
        ("0.5 * np.array([[1, 2]])", "line 1", "`0.5 * np.array([…])` may change"),
        ("a = -np.array([[1, 2]])", "line 1", "around the brackets"),
        ("a -= [1 2]", "line 1", "around the brackets"),
        ("np.sqrt([[1, 2]])", "line 1", "around the brackets"),
        ("np.array([[1, 2]] * 2)", "line 1", "[…]* 2)`"),
        ("np.array([[1, 2]], dtype=float) / (2)", "line 1", "around the brackets"),
        ("np.array([[1, 2]]).T", "line 1", "around the brackets"),
        ("%%MatrixMarket matrix coordinate real general\n2 2 1\n1 1 5\n", "line 1", "sparse"),
        ("1,2\n3,4\nTotal,6\n", "line 3", "`Total` is not a number"),
        ("50 %;20 %\n10 %;5 %\n", "line 1", "not a number"),
        ("[[1 2 ... 8 9]\n ...\n [1 2 ... 8 9]]", "line 1", "elided"),
        ("[[1 2]\n ...\n [8 9]]", "line 2", "elided"),
        ("[[1 2]\n [3 4]", "line 2", "never closed"),
        ("[[1 2], []]", "line 1", "empty"),
        ("[[[1 2]]]", "line 1", "3-D"),
        ("[[1 2]]\n[[3 4]]", "line 2", "second array"),
        ("[1 2]\n3 4", "line 1", "[…]3 4`"),
        ("1,2;3,4\n", "line 1", "ambiguous"),
        ("1,234\t5\n6\t7,000\n", "line 1", "ambiguous"),
        ("1,5;2\n1.234;4\n", "line 2", "ambiguous"),
        ("0,1,2\n1.5,2.0,3.0\n", "line 1", "header=False"),
        ("1 234,5;2\n3;4\n", "line 1", "not one number"),
        ("1 2\n3 1e39\n", "line 2", "does not fit f32"),
        ("name,age\n", "line 1", "no row of numbers"),
    ] {
        let message = complaint(text, MATRIX);
        assert!(message.starts_with(place) && message.contains(cause), "{text:?}: {message}");
    }
}

#[test]
fn what_could_be_read_another_way_gets_a_note() {
    for (text, values, doubt) in [
        ("0\n1.5\n2.5\n", &[0.0, 1.5, 2.5][..], "pandas"),
        ("0 1\n1.5 2.5\n", &[0.0, 1.0, 1.5, 2.5], "pandas"),
        ("5\r\n\r\n7\r\n\r\n", &[5.0, 7.0], "1 line with no number"),
        ("0\t1\n7\t8\n", &[0.0, 1.0, 7.0, 8.0], "pandas"),
        ("1,000;2,500\n3;4\n", &[1.0, 2.5, 3.0, 4.0], "`,` of `1,000`"),
        ("1.000;2.500\n3;4\n", &[1.0, 2.5, 3.0, 4.0], "`.` of `1.000`"),
        ("1,500\n2,250.5\n", &[1.0, 500.0, 2.0, 250.5], "`1,500` as several"),
        ("1\u{a0}500\n2\u{a0}250\n", &[1.0, 500.0, 2.0, 250.0], "as several"),
        ("[1,500, 25]", &[1.0, 500.0, 25.0], "`1,500` as several"),
        ("1 000 2 500", &[1.0, 0.0, 2.0, 500.0], "`000`"),
    ] {
        let input = file(text, MATRIX).unwrap();
        assert_eq!(contents(&input).1, values, "{text:?}");
        assert!(matches!(&input.notes[..], [note] if note.contains(doubt)), "{:?}", input.notes);
    }
    for text in ["[[0, 1, 2], [0.5, 1.5, 2.5]]", "1,000;0,5\n3;4\n", "1,500\n2,25\n"] {
        assert_eq!(file(text, MATRIX).unwrap().notes, [""; 0], "{text:?}");
    }
}

#[test]
fn a_picture_that_is_cut_anywhere_is_refused() {
    let array = Array::from_values(&[24, 24], (0..=255_u8).cycle()).unwrap();
    let mut jpeg = saved(&array, "jpg", false);
    // A comment that holds the marker of an end, as a thumbnail does.
    jpeg.splice(2..2, [0xff, 0xfe, 0, 4, 0xff, 0xd9]);
    for kept in 3..jpeg.len() {
        assert!(complaint(&jpeg[..kept], ANY).contains("cut short"));
    }
    jpeg.extend(b"a camera's own data \xff\xda");
    assert_eq!(file(jpeg, ANY).unwrap().array.shape, [24, 24]);
    let png = saved(&array, "png", false);
    assert!(complaint(&png[..png.len() / 2], ANY).contains("cannot be decoded"));
}

#[test]
fn a_vector_is_a_row_or_a_column_and_keeps_its_type() {
    for text in ["1 2 3", "1\n2\n3\n", "1;2;3", "[1 2\n 3]", "[[1],[2],[3]]", ",0\n0,1\n1,2\n2,3\n"]
    {
        let input = file(text, VECTOR).unwrap();
        assert_eq!(input.array.values::<i32>(), [1, 2, 3], "{text:?}");
        assert_eq!(input.array.shape, [3]);
    }
    assert_eq!(file("1;2,5", VECTOR).unwrap().array.values::<f32>(), [1.0, 2.5]);
    assert_eq!(file("", VECTOR).unwrap().array.shape, [0]);
    assert!(complaint("1 2\n3 4", VECTOR).contains("a vector is wanted"));
    assert!(complaint("1 2147483648", VECTOR).contains("2147483648 does not fit i32"));
}

#[test]
fn typed_values_are_told_from_missing_files() {
    assert_eq!(contents(&read("1,2;3,4", MATRIX).unwrap()), (vec![2, 2], vec![1.0, 2.0, 3.0, 4.0]));
    assert_eq!(contents(&read("-1.5", MATRIX).unwrap()), (vec![1, 1], vec![-1.5]));
    for name in ["1.csv", "2024 results.txt", "data", "a[1].npy"] {
        assert!(read(name, MATRIX).err().unwrap().to_string().contains("cannot be read"), "{name}");
    }
}

fn npy(version: u8, descriptor: &str, fortran: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header =
        format!("{{'descr': {descriptor}, 'fortran_order': {fortran}, 'shape': {shape}, }}\n");
    let length = (header.len() as u32).to_le_bytes();
    let length = if version == 1 { &length[..2] } else { &length };
    [b"\x93NUMPY", &[version, 0][..], length, header.as_bytes(), data].concat()
}

#[test]
fn npy_reads_in_every_type_byte_order_layout_and_version() {
    let by_columns = Array::from_values(&[6], [1, 4, 2, 5, 3, 6]).unwrap();
    for code in ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"] {
        let bytes: usize = code[1..].parse().unwrap();
        let element = format!("{}{}", &code[..1], bytes * 8).parse().unwrap();
        let mut data = by_columns.clone().convert(element).unwrap().bytes.as_slice::<u8>().to_vec();
        for (version, order) in [(1, '<'), (2, '>'), (3, '<')] {
            let bytes_of_file = npy(version, &format!("'{order}{code}'"), "True", "(2, 3)", &data);
            let expected = (vec![2, 3], vec![1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
            assert_eq!(contents(&file(bytes_of_file, MATRIX).unwrap()), expected, "{order}{code}");
            data.chunks_mut(bytes).for_each(<[u8]>::reverse);
        }
    }
    for wanted in [VECTOR, ANY] {
        let bools = file(npy(1, "'|b1'", "False", "(3,)", &[1, 0, 255]), wanted).unwrap();
        assert_eq!(contents(&bools).1, [1.0, 0.0, 1.0]);
    }
    let minus_three = match cfg!(all(target_os = "linux", target_arch = "aarch64")) {
        true => (0xc000_8000_u128 << 96).to_le_bytes(),
        false => [0, 0, 0, 0, 0, 0, 0, 0xc0, 0x00, 0xc0, 7, 7, 7, 7, 7, 7],
    };
    let long_double = file(npy(1, "'<f16'", "False", "()", &minus_three), VECTOR).unwrap();
    assert_eq!(long_double.array.values::<f32>(), [-3.0]);
}

#[test]
fn npy_that_cannot_be_used_is_refused_by_name() {
    let refused = |descriptor, shape, data: &[u8], wanted| {
        complaint(npy(1, descriptor, "False", shape, data), wanted)
    };
    assert!(refused("'<c8'", "(1, 1)", &[0; 8], MATRIX).contains("complex"));
    assert!(refused("'|O'", "(1, 1)", &[0; 8], MATRIX).contains("objects"));
    assert!(refused("[('x', '<f4')]", "(1,)", &[0; 4], MATRIX).contains("structured"));
    assert!(refused("'<f4'", "(1, 1, 1)", &[0; 4], MATRIX).contains("3-D"));
    assert!(refused("'<f4'", "(2, 2)", &[0; 15], MATRIX).contains("cut short"));
    assert!(refused("'<f4'", "(100000, 100000)", &[], MATRIX).contains("cut short"));
    assert!(refused("'<f4'", "(500000, 500000)", &[], MATRIX).contains("limit"));
    assert!(
        refused("'<i8'", "(1,)", &(1_i64 << 31).to_le_bytes(), VECTOR).contains("does not fit i32")
    );
    assert!(
        refused("'<f8'", "(1,)", &1e300_f64.to_le_bytes(), VECTOR).contains("does not fit f32")
    );
}

fn saved(array: &Array, extension: &str, sixteen_bits: bool) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("array").with_extension(extension);
    ArrayOutput::new(&path).unwrap().save(array, sixteen_bits).unwrap();
    std::fs::read(path).unwrap()
}

#[test]
fn text_is_not_rounded_twice() {
    // Parsed as f64 and then narrowed, this value's shortest spelling gives its neighbour.
    let array = Array::from_values(&[1], [7.038531e-26_f32]).unwrap();
    assert_eq!(
        file(saved(&array, "txt", false), VECTOR).unwrap().array.values::<f32>(),
        array.values::<f32>()
    );
}

#[test]
fn a_picture_clamps_on_saving() {
    let array = Array::from_values(&[1, 4], [-5.0_f32, 99.6, 300.0, 70_000.0]).unwrap();
    assert_eq!(
        contents(&file(saved(&array, "png", false), ANY).unwrap()).1,
        [0.0, 100.0, 255.0, 255.0]
    );
    assert_eq!(
        contents(&file(saved(&array, "PNG", true), ANY).unwrap()).1,
        [0.0, 100.0, 300.0, 65_535.0]
    );
}

#[test]
fn a_failed_write_leaves_the_old_file_and_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("c.csv");
    std::fs::write(&path, "old").unwrap();
    let failed = Output::new(&path).unwrap().write(|writer| {
        writer.write_all(&[b'x'; 100_000])?;
        Err(io::ErrorKind::StorageFull.into())
    });
    assert!(failed.is_err());
    assert_eq!(std::fs::read_to_string(&path).unwrap(), "old");
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

/// Arrays of any bits. Text has one spelling for all NaNs, so they are left out.
fn arrays(
    types: &'static [&str],
    sides: impl Strategy<Value = Vec<usize>>,
) -> impl Strategy<Value = Array> {
    (prop::sample::select(types), sides, any::<[u8; 32]>()).prop_map(|(name, shape, bits)| {
        let mut array = Array::zeroed(name.parse().unwrap(), &shape).unwrap();
        for (index, byte) in array.bytes.as_mut_bytes().iter_mut().enumerate() {
            *byte = bits[index % 32].rotate_left(index as u32 / 32);
        }
        for index in 0..array.len() {
            if array.get(index).to_f64().is_nan() {
                with_type!(array.element, T => array.values_mut::<T>()[index] = T::default());
            }
        }
        array
    })
}

fn assert_identical(array: &Array, bytes: Vec<u8>) {
    let back = file(bytes, Wanted { rank: Rank::Any, types: &[array.element] }).unwrap().array;
    assert_eq!((&back.shape, back.bytes.as_slice::<u8>()), (&array.shape, array.bytes.as_slice()));
}

const TYPES: &[&str] =
    &["u8", "i8", "u16", "i16", "u32", "i32", "u64", "i64", "f16", "bf16", "f32", "f64"];

/// Whatever means something to the text reader, with digits and separators more often.
#[rustfmt::skip]
const ALPHABET: &[&str] = &[
    "0", "1", "2", "0", "1", "234", ",", ",", ";", ";", " ", " ", "\t", "\n", "\n", "\n", "\r", ".", "[", "]",
    "{", "}", "(", ")", "\"", "'", "#", "%", "/", "`", "=", "e", "x", "é", "−", "-", "\u{a0}", "\u{feff}",
];

fn seeded(cases: u32) -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(0);
    ProptestConfig {
        cases,
        rng_seed,
        failure_persistence: None,
        max_shrink_iters: 200,
        ..Default::default()
    }
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn npy_reads_back_identical(array in arrays(TYPES, prop::collection::vec(0..5_usize, 1..4))) {
        assert_identical(&array, saved(&array, "npy", false));
    }

    #[test]
    fn text_reads_back_identical(
        array in arrays(TYPES, prop::collection::vec(1..6_usize, 2)),
        extension in prop::sample::select(&["csv", "tsv", "txt"][..]),
    ) {
        assert_identical(&array, saved(&array, extension, false));
    }

    #[test]
    fn png_reads_back_identical(array in arrays(&["u8", "u16"], prop::collection::vec(2..5_usize, 2..4))) {
        assert_identical(&array, saved(&array, "png", array.element == Element::U16));
    }

    #[test]
    fn no_damage_panics_a_reader(
        extension in prop::sample::select(&["npy", "png", "jpg", "csv"][..]),
        changes in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..4),
        kept in any::<prop::sample::Index>(),
    ) {
        let mut bytes = saved(&Array::from_values(&[3, 4], 0..12_u8).unwrap(), extension, false);
        let _ = file(&bytes[..kept.index(bytes.len())], ANY);
        for (place, byte) in changes {
            *place.get_mut(&mut bytes) = byte;
        }
        let _ = file(bytes, ANY);
    }
}

proptest! {
    #![proptest_config(seeded(10_000))]

    #[test]
    fn no_text_panics_the_reader(chars in prop::collection::vec(prop::sample::select(ALPHABET), 0..16)) {
        let text = chars.concat();
        for wanted in [MATRIX, VECTOR] {
            for origin in [text::Origin::File, text::Origin::Typed] {
                if let Ok(Input { array, .. }) = text::parse(&text, origin, wanted) {
                    prop_assert_eq!(array.bytes.as_slice::<u32>().len(), array.len());
                }
            }
        }
    }
}
