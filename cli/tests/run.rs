//! `tachylite run`, on files as a user has them.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;
use tachylite_harness::tools;

/// A folder with `saxpy.spv`, in which commands run.
struct Folder(tempfile::TempDir);

/// A `.npy` file as NumPy writes it.
fn array(descr: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{:117}\n", format!("{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}, }}"));
    [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), data].concat()
}

fn floats(numbers: &[f32]) -> Vec<u8> {
    numbers.iter().flat_map(|number| number.to_le_bytes()).collect()
}

fn source(name: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../shaders").join(name)
}

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.write("saxpy.spv", &fs::read(source("saxpy.spv")).unwrap());
        folder.write("x.npy", &array("'<f4'", "(2, 2)", &floats(&[1.0, 2.0, 3.0, 4.0])));
        folder
    }

    fn write(&self, name: &str, bytes: &[u8]) {
        fs::write(self.0.path().join(name), bytes).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    /// Standard output if the command succeeds, and else standard error.
    fn run(&self, arguments: &str) -> Result<String, String> {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tachylite"));
        let output = command.current_dir(&self.0).arg("run").args(arguments.split(' ')).output().unwrap();
        assert!(matches!(output.status.code(), Some(0..=2)), "{output:?}");
        let text = |bytes| String::from_utf8(bytes).unwrap();
        if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
    }

    #[track_caller]
    fn refuses(&self, arguments: &str, expected: &str) {
        let message = self.run(arguments).expect_err(expected);
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_kernel_reads_and_writes_arrays() {
    let folder = Folder::new();
    folder.run("saxpy.spv --global 3 --offset 1 --arg f32:-0.5 --arg in:x.npy --arg out:y:1.npy:f32:5").unwrap();
    let written = folder.read("y:1.npy");
    let written = npyz::NpyFile::new(&written[..]).unwrap();
    assert_eq!(written.shape(), [5]);
    assert_eq!(written.into_vec::<f32>().unwrap(), [0.0, -1.0, -1.5, -2.0, 0.0]);

    // An array keeps its header, and another file is just bytes.
    folder.write("raw", &floats(&[10.0; 4]));
    for (descr, shape) in [("'<f4'", "(2, 2)"), ("'|V4'", "(4,)"), ("[('a', '<f4'), ('b', '<c8'), ('c', '<f4')]", "()")]
    {
        folder.write("y.npy", &array(descr, shape, &floats(&[1.0; 4])));
        folder.run("saxpy.spv --global 4 --local 2 --arg f32:2 --arg in:raw --arg inout:y.npy").unwrap();
        assert_eq!(folder.read("y.npy"), array(descr, shape, &floats(&[21.0; 4])));
    }
    folder.write("big.npy", &array("'>f4'", "(1,)", &1f32.to_be_bytes()));
    folder.run("saxpy.spv --global 1 --arg f32:2 --arg in:raw --arg inout:big.npy").unwrap();
    assert_eq!(folder.read("big.npy"), array("'>f4'", "(1,)", &21f32.to_be_bytes()));
}

fn fortran(array: Vec<u8>) -> Vec<u8> {
    let at = array.windows(5).position(|word| word == b"False").unwrap();
    [&array[..at], b"True ", &array[at + 5..]].concat()
}

/// Whole numbers as the items of a plain type such as `<f8`.
fn encode(descr: &str, numbers: &[i32]) -> Vec<u8> {
    let encode = |&number: &i32| {
        let mut bytes = match &descr[1..] {
            "f4" => (number as f32).to_le_bytes().to_vec(),
            "f8" => f64::from(number).to_le_bytes().to_vec(),
            _ => i64::from(number).to_le_bytes()[..descr[2..].parse().unwrap()].to_vec(),
        };
        if descr.starts_with('>') {
            bytes.reverse();
        }
        bytes
    };
    numbers.iter().flat_map(encode).collect()
}

#[test]
fn an_array_of_any_type_and_order_works_like_a_clean_one_and_keeps_its_form() {
    let folder = Folder::new();
    // Each item of this 2 × 3 × 2 array is its index in C order.
    let (by_rows, by_columns) = (std::array::from_fn(|at| at as i32), [0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11]);
    folder.write("steps", &encode("<f4", &by_rows));
    for descr in ["<f4", ">f4", "<f8", ">f8", "<i8", ">i2", "|u1", "<u4"] {
        for (stored, reorder) in [(by_rows, (|same| same) as fn(_) -> _), (by_columns, fortran)] {
            let file = |scale| {
                reorder(array(&format!("'{descr}'"), "(2, 3, 2)", &encode(descr, &stored.map(|it| scale * it))))
            };
            folder.write("a.npy", &file(1));
            folder.run("saxpy.spv --global 12 --arg f32:1 --arg in:a.npy --arg out:o:f32:12").unwrap();
            assert_eq!(folder.read("o"), folder.read("steps"), "{descr}");
            folder.run("saxpy.spv --global 12 --arg f32:2 --arg in:steps --arg inout:a.npy").unwrap();
            assert_eq!(folder.read("a.npy"), file(3), "{descr}");
        }
    }
    let text = "{'descr': '<f8', 'fortran_order': False, 'shape': (2,), }\n";
    let with_version = |version| {
        [b"\x93NUMPY", &[version, 0, text.len() as u8, 0, 0, 0], text.as_bytes(), &encode("<f8", &[0, 1])].concat()
    };
    for file in [
        with_version(2),
        with_version(3),
        array("'|b1'", "(2,)", &[0, 1]),
        array("'<f2'", "(2,)", &[0, 0, 0, 0x3c]),
        array("'>c16'", "()", &encode(">f8", &[0, 1])),
        array("[('a', '<f8'), ('b', '>f8')]", "(1,)", &[encode("<f8", &[0]), encode(">f8", &[1])].concat()),
    ] {
        folder.write("a.npy", &file);
        folder.run("saxpy.spv --global 2 --arg f32:1 --arg in:a.npy --arg out:o:f32:2").unwrap();
        assert_eq!(folder.read("o"), floats(&[0.0, 1.0]));
    }
}

#[test]
fn a_result_is_saved_in_its_files_type_unless_that_would_lose_it() {
    let folder = Folder::new();
    folder.run("saxpy.spv --global 2 --arg f32:0.5 --arg in:x.npy --arg out:y.npy:f64:2").unwrap();
    assert_eq!(npyz::NpyFile::new(&folder.read("y.npy")[..]).unwrap().into_vec::<f64>().unwrap(), [0.5, 1.0]);
    folder.write("y.npy", &fortran(array("'<i8'", "(2, 2)", &encode("<i8", &[10, 30, 20, 40]))));
    folder.run("saxpy.spv --global 4 --arg f32:0.5 --arg in:x.npy --arg inout:y.npy").unwrap();
    let written = folder.read("y.npy");
    let written = npyz::NpyFile::new(&written[..]).unwrap();
    assert_eq!((written.shape(), written.order()), (&[2, 2][..], npyz::Order::C));
    assert_eq!(written.into_vec::<f32>().unwrap(), [10.5, 21.0, 31.5, 42.0]);
}

#[test]
fn a_shaders_arrays_take_the_types_and_signs_of_its_blocks() {
    let folder = Folder::new();
    let source = "#version 460
        layout(binding = 0) buffer Numbers { uint numbers[]; };
        layout(binding = 1) buffer Mixed { int shift; float unused; };
        void main() { numbers[0] <<= shift; }";
    folder.write("s.spv", &tools::to_bytes(&tools::glslang_text(source, "comp", &["-V"]).unwrap()));
    let run = "s.spv --groups 1 --bind 0.0=inout:n.npy --bind 0.1=in:m.npy";
    folder.write("n.npy", &array("'<i8'", "(1,)", &encode("<i8", &[1])));
    folder.write("m.npy", &array("[('shift', '>i4'), ('unused', '<f4')]", "()", &encode(">i4", &[31, 0])));
    folder.run(run).unwrap();
    assert_eq!(folder.read("n.npy"), array("'<i8'", "(1,)", &(1i64 << 31).to_le_bytes()));
    folder.write("m.npy", &array("[('flag', '|u1'), ('shift', '<i4'), ('unused', '<f4')]", "()", &[0; 9]));
    folder.refuses(run, "align=True");
    folder.write("m.npy", &array("[('shift', '<i8'), ('unused', '<f8')]", "()", &[0; 16]));
    folder.refuses(run, "the code expects int32, float32");
    folder.write("n.npy", &array("'<i8'", "(2,)", &encode("<i8", &[1, -1])));
    folder.refuses(run, "expects uint32, which cannot hold -1 (at flat index 1)");
}

#[test]
fn an_output_keeps_its_link_and_its_permissions() {
    let folder = Folder::new();
    let [real, link] = ["real", "link"].map(|name| folder.0.path().join(name));
    folder.write("real", b"old");
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&real, &link).unwrap();
    folder.run("saxpy.spv --global 1 --arg f32:3 --arg in:x.npy --arg out:link:u8:4").unwrap();
    assert_eq!(folder.read("real"), floats(&[3.0]));
    assert!(link.is_symlink() && fs::metadata(real).unwrap().permissions().mode() & 0o777 == 0o640);
}

#[test]
fn a_kernel_takes_every_kind_of_argument_and_prints() {
    let folder = Folder::new();
    folder.write("k.spv", &tools::to_bytes(&tools::opencl(&source("kernels/running.cl"), 32, &["-w"]).unwrap()));
    folder.write("table", &tools::to_bytes(&[100]));
    let values =
        "--arg i8:-3 --arg f32:1.5,0,0 --arg u32:7,0,0,30,0,0x3fd00000 --arg in:table --arg local:12 --arg local:1";
    folder
        .run(&format!("k.spv --entry arguments --global 1 --arg out:o:f64:8 {values} --arg f16:0.5 --arg u64:9"))
        .unwrap();
    assert_eq!(folder.read("o"), [-3.0, 1.5, 7.0, 30.0, 0.25, 1.0, 0.5, 9.0].map(f64::to_le_bytes).concat());
    assert_eq!(folder.run("k.spv --entry order --global 2").unwrap(), "a0 a1 b1.0 ");
    folder.refuses("k.spv --global 1", "the module has: arguments, built_ins");
    let signature =
        "arguments(global f64*, i8, f32x3, struct of 24 bytes, constant i32*, local i32*, local i8*, f16, i64)";
    folder.refuses("k.spv --entry arguments --global 1", signature);
}

#[test]
fn a_failed_run_changes_no_file() {
    let folder = Folder::new();
    folder.write("y.npy", b"precious");
    folder.write("short.npy", &array("'<f4'", "(5,)", &[0; 16]));
    folder.write("objects.npy", &array("'|O'", "(1,)", &[0; 8]));
    folder.write("tenth.npy", &array("'<f8'", "(1,)", &0.1f64.to_le_bytes()));
    folder.write("odd.npy", &array("'<i4'", "(1,)", &encode("<i4", &[(1 << 24) + 1])));
    folder.write("text.npy", &array("'<U1'", "(1,)", b"1\0\0\0"));
    for (first, second, expected) in [
        ("f32:2", "in:tenth.npy", "is float64 and the code expects float32, which cannot hold 0.1"),
        ("f32:2", "in:odd.npy", "cannot hold 16777217"),
        ("f32:2", "in:text.npy", "dtype is '<U1', and the code expects float32"),
        ("f32:2", "in:all.npz", "each needs a .npy file"),
        (
            "i32:2",
            "in:x.npy",
            "argument 1 is an i32 value, which does not fit `f32`\nthe kernel is saxpy(f32, global f32*",
        ),
        ("f32:2", "local:16", "argument 2 is 16 bytes of local memory"),
        ("f32:2", "in:missing.npy", "missing.npy: No such file"),
        ("f32:2", "in:y.npy", "y.npy: it is not a NumPy array"),
        ("f32:2", "in:short.npy", "promises 20 bytes, but 16 follow"),
        ("f32:2", "in:objects.npy", "Python objects"),
        ("f32:2", "out:nowhere/z.npy:f32:4", "nowhere/z.npy: No such file"),
        ("f32:2", "out:./y.npy:f32:4", "the output of two arguments"),
        ("f32:2", "out:z.npy:f64:999999999999", "passes the limit"),
        ("f32:2", "out:z.npy:float:4", "`float` is not a type"),
        ("f32:1e39", "in:x.npy", "1e39 is out of range for f32"),
        ("u8:256", "in:x.npy", "256 is out of range for u8"),
        ("i32:1.5", "in:x.npy", "`1.5` is not a number of type i32"),
        ("2", "in:x.npy", "expected in:FILE"),
    ] {
        folder.refuses(&format!("saxpy.spv --global 4 --arg {first} --arg {second} --arg out:y.npy:f32:4"), expected);
    }
    folder.refuses("saxpy.spv --groups 4", "needs --global");
    assert_eq!(folder.read("y.npy"), b"precious");
    assert_eq!(fs::read_dir(&folder.0).unwrap().count(), 8);
}

#[test]
fn a_shader_takes_bindings_push_constants_and_specialisation() {
    let folder = Folder::new();
    let module = tools::glslang(&source("kernels/bindings.comp"), &["--target-env", "vulkan1.2"]).unwrap();
    folder.write("s.spv", &tools::to_bytes(&module));
    folder.write("ones", &floats(&[1.0; 4]));
    let inputs = "--bind 0.1=in:x.npy --bind 0.1=in:ones --bind 0.2=f32:1000";
    let (output, push) = ("--bind 3.0=out:o:f32:4", "--push u32:3 --push f64:10");
    folder.run(&format!("s.spv --groups 2 {output} {inputs} {push} --spec 0=2 --spec 1=100 --spec 2=true")).unwrap();
    assert_eq!(folder.read("o"), floats(&[-1110.0, -1120.0, -1130.0, 0.0]));

    let signature = "the shader is main(0.1: storage buffer inputs[2], 0.2: uniform buffer of at least 4 bytes, \
                     3.0: storage buffer, 16 bytes of push constants)";
    for (arguments, expected) in [
        (format!("{inputs} {push}"), format!("nothing is bound to 3.0\n{signature}")),
        (format!("{output} {inputs} {push} --bind 1.1=in:ones"), "there is no binding 1.1".into()),
        (format!("{output} {inputs} {push} --bind 0.1=in:ones"), "buffers for 0.1 is 3, but must be 2".into()),
        (format!("{output} {} {push}", inputs.replace("f32", "f16")), "0.2 has 2 bytes, but needs 4".into()),
        (format!("{output} {inputs} --push u32:3"), "there are 4 bytes of push constants, but there must be 16".into()),
        ("--spec 7=1".into(), "the module has: 0 (i32), 1 (f32), 2 (bool)".into()),
        ("--spec 0=0.5".into(), "`0.5` is not a number of type u32".into()),
        ("--arg in:ones".into(), "takes --bind".into()),
    ] {
        folder.refuses(&format!("s.spv --groups 1 {arguments}"), &expected);
    }
    assert_eq!(folder.read("o"), floats(&[-1110.0, -1120.0, -1130.0, 0.0]));
}
