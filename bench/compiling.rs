//! Measures how compile time depends on shader size, on the pipeline cache, and on threads.

use crate::benchmark::{median, milliseconds};
use crate::print_row;
use std::path::Path;
use std::time::Instant;
use tachylite_harness::{ComputeOptions, Draw, Error, Gpu, tools};

const SMALL: usize = 100;
const TIMES: usize = 9;

/// Statements that a shader repeats, with `#` as the number of each.
const STYLES: [(&str, &str); 5] = [
    ("arithmetic", "v = sin(v * #.5) + v.yzwx * data[i + #];"),
    ("branches", "if (v.x > data[#].y) { v = v.yzwx * #.5; data[i + #] = v; } else v.z += #.0;"),
    ("loops", "for (uint j = i; j < count + #; j += 64) v += data[j] * v.wzyx;"),
    ("barriers", "tile[i % 64] = v; barrier(); v += tile[(i + #) % 64] * #.5; barrier();"),
    ("calls", "vec4 local#[4] = vec4[](v, -v, data[#], v.yxwz); v = choose(local#, i + #);"),
];

fn generated(statement: &str, count: usize) -> anyhow::Result<Vec<u32>> {
    let body: String = (0..count).map(|number| statement.replace('#', &number.to_string()) + "\n").collect();
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("generated.comp");
    let text = format!(
        "#version 450
        layout(local_size_x = 64) in;
        layout(binding = 0) buffer Data {{ uint count; vec4 data[]; }};
        shared vec4 tile[64];
        vec4 choose(vec4 options[4], uint which) {{
            if (which > count) return options[0];
            return options[which % 4] + options[3];
        }}
        void main() {{ uint i = gl_GlobalInvocationID.x; vec4 v = data[i];\n{body} data[i] = v; }}"
    );
    std::fs::write(&path, text)?;
    Ok(tools::glslang(&path, &["--target-env", "vulkan1.1"])?)
}

fn time<T>(work: impl Fn() -> Result<T, Error>) -> Result<f64, Error> {
    let once = |_| {
        let start = Instant::now();
        work().map(|_made| milliseconds(start))
    };
    Ok(median((0..TIMES).map(once).collect::<Result<_, _>>()?))
}

fn print_times(name: &str, [fast, slow]: [f64; 2]) {
    print_row(name, [format!("{fast:.3}"), format!("{slow:.3}"), format!("{:.1}x", slow / fast)]);
}

pub fn report() -> anyhow::Result<()> {
    let (gpu, options) = (Gpu::new(&vulkan_tachylite::entry())?, ComputeOptions { buffers: 5, ..Default::default() });
    println!("\nMilliseconds to compile generated shaders.\n");
    print_row("", [format!("{SMALL} statements"), format!("{} statements", 10 * SMALL), "growth".into()]);
    for (name, statement) in STYLES {
        let [small, large] = [generated(statement, SMALL)?, generated(statement, 10 * SMALL)?];
        print_times(
            name,
            [time(|| gpu.compute_pipeline(&small, &options))?, time(|| gpu.compute_pipeline(&large, &options))?],
        );
    }

    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shaders/bench");
    let module = |file: &str| tools::glslang(&folder.join(file), &["--target-env", "vulkan1.1"]);
    println!(
        "\nMilliseconds to make a pipeline. That of `mesh` includes a first draw, which is when it is compiled.\n"
    );
    print_row("", ["from a cache", "with none", "ratio"].map(String::from));
    let with_and_without_cache = |make: &dyn Fn() -> Result<(), Error>| {
        gpu.start_cache()?;
        make()?;
        // SAFETY: the data is the driver's own.
        unsafe { gpu.load_cache(&gpu.cache_data()?) }?;
        let cached = time(make)?;
        gpu.stop_cache();
        time(make).map(|compiled| [cached, compiled])
    };
    for name in ["saxpy", "scan", "sgemm", "raymarch", "hash"] {
        let words = module(&format!("{name}.comp"))?;
        print_times(name, with_and_without_cache(&|| gpu.compute_pipeline(&words, &options).map(drop))?);
    }
    let (target, zeros, modules) =
        (gpu.target([8, 8], true)?, gpu.buffer(&[0; 256])?, [module("mesh.vert")?, module("mesh.frag")?]);
    let stages =
        [(ash::vk::ShaderStageFlags::VERTEX, &modules[0][..]), (ash::vk::ShaderStageFlags::FRAGMENT, &modules[1])];
    let draw = || {
        let pipeline = target.graphics_pipeline(&stages, 3, 2)?;
        let draw =
            Draw { pipeline: &pipeline, buffers: &[&zeros; 2], push_constants: &[], indices: None, counts: [3, 1] };
        gpu.record_pass(&target, &[draw])?.run()
    };
    print_times("mesh", with_and_without_cache(&draw)?);

    println!("\nMilliseconds to make eight pipelines of `raymarch`.\n");
    print_row("", ["in one call", "one by one", "ratio"].map(String::from));
    let words = module("raymarch.comp")?;
    let together = time(|| gpu.compute_pipelines(&[(&words[..], &options); 8]))?;
    print_times("", [together, time(|| (0..8).try_for_each(|_| gpu.compute_pipeline(&words, &options).map(drop)))?]);
    Ok(())
}
