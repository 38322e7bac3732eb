//! Computes `a * x + y` with an OpenCL kernel: `cargo run -p tachylite-compute --example saxpy`.

use tachylite_compute::{Buffer, Error, Module, Range};

/// `shaders/saxpy.cl`, compiled as its first lines say.
const SAXPY: &[u8] = include_bytes!("../../shaders/saxpy.spv");

fn main() -> Result<(), Error> {
    let mut kernel = Module::new(SAXPY)?.kernel(Some("saxpy"))?;
    let mut x = Buffer::from_slice(&[1.0f32, 2.0, 3.0, 4.0])?;
    let mut y = Buffer::from_slice(&[0.5f32; 4])?;
    kernel.run(&Range::new([4]), [10.0f32.into(), (&mut x).into(), (&mut y).into()])?;
    println!("{} gave {:?}", kernel.signature(), y.as_mut_slice::<f32>());
    Ok(())
}
