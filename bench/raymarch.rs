//! The ray marcher's reference: the scene of `raymarch.comp` in double precision.

use crate::benchmark::Benchmark;
use glam::{DVec3, Vec3Swizzles, dvec3};

const WIDTH: usize = 512;
const HEIGHT: usize = 288;
const TIME: f64 = 1.3;
const FAR: f64 = 20.0;
const SUN: DVec3 = dvec3(0.48, 0.8, 0.36);
const EYE: DVec3 = dvec3(1.5, 2.2, 3.8);

pub fn raymarch(benchmark: &mut Benchmark) {
    let pixels = benchmark.output(WIDTH * HEIGHT);
    benchmark.dispatch(
        "raymarch",
        [WIDTH / 8, HEIGHT / 8],
        &[pixels],
        &[WIDTH as u32, HEIGHT as u32, (TIME as f32).to_bits()],
    );
    let expected: Vec<_> = (0..WIDTH * HEIGHT).map(|at| pixel(at % WIDTH, at / WIDTH)).collect();
    benchmark.expect(pixels, 0.002, move |at, word| {
        word.to_le_bytes().into_iter().zip(expected[at]).all(|(a, b)| a.abs_diff(b) <= 2)
    });
}

/// The distances to the floor, the blob on its ring, and the boxes.
fn distances(p: DVec3) -> DVec3 {
    let blob = p.distance(DVec3::Y) - 0.75 + 0.06 * (6.0 * p + TIME).map(f64::sin).element_product();
    let ring = (p.xz().length() - 1.0).hypot(p.y - 0.4) - 0.2;
    let blend = (0.5 + 0.5 * (ring - blob) / 0.4).clamp(0.0, 1.0);
    let cell = dvec3(p.x.rem_euclid(4.0) - 2.0, p.y - 0.4, (p.z + 2.0).rem_euclid(4.0) - 2.0).abs() - 0.3;
    let boxes = cell.max(DVec3::ZERO).length() + cell.max_element().min(0.0) - 0.1;
    dvec3(p.y, ring + (blob - ring) * blend - 0.4 * blend * (1.0 - blend), boxes)
}

fn field(p: DVec3) -> f64 {
    distances(p).min_element()
}

fn march(direction: DVec3) -> Option<f64> {
    let mut t = 0.5;
    for _ in 0..80 {
        let distance = field(EYE + t * direction);
        if distance < 0.001 * t {
            break;
        }
        t += distance;
        if t > FAR {
            return None;
        }
    }
    Some(t)
}

fn soft_shadow(p: DVec3) -> f64 {
    let (mut light, mut t) = (1.0_f64, 0.05);
    for _ in 0..24 {
        let distance = field(p + t * SUN);
        light = light.min(8.0 * distance / t);
        t += distance.clamp(0.04, 0.4);
        if t >= 4.0 {
            break;
        }
    }
    light.max(0.0)
}

fn shade(p: DVec3, direction: DVec3) -> DVec3 {
    let corners = [dvec3(1.0, -1.0, -1.0), dvec3(-1.0, -1.0, 1.0), dvec3(-1.0, 1.0, -1.0), DVec3::ONE];
    let normal = corners.iter().map(|corner| corner * field(p + 0.01 * corner)).sum::<DVec3>().normalize();
    let sun = normal.dot(SUN).max(0.0) * soft_shadow(p);
    let occlusion: f64 =
        (1..=4).map(f64::from).map(|i| (0.08 * i - field(p + 0.08 * i * normal)) * (-0.4 * i).exp()).sum();
    let gloss = normal.dot((SUN - direction).normalize()).max(1e-3).powi(32);
    let floor = DVec3::splat(0.35 + 0.15 * (3.0 * p.x).sin() * (3.0 * p.z).sin());
    let albedo = [floor, dvec3(0.8, 0.25, 0.1), dvec3(0.1, 0.35, 0.7)][distances(p).min_position()];
    albedo * (sun + 0.3 * (1.0 - 3.0 * occlusion).clamp(0.0, 1.0)) + 0.5 * gloss * sun
}

fn pixel(x: usize, y: usize) -> [u8; 4] {
    let [u, v] = [(x, WIDTH), (y, HEIGHT)].map(|(at, size)| ((2 * at + 1) as f64 - size as f64) / HEIGHT as f64);
    let forward = (0.6 * DVec3::Y - EYE).normalize();
    let right = forward.cross(DVec3::Y).normalize();
    let direction = (u * right - v * right.cross(forward) + 2.0 * forward).normalize();
    let sky = dvec3(0.55, 0.7, 0.9) - 0.5 * direction.y;
    let color =
        march(direction).map_or(sky, |t| sky.lerp(shade(EYE + t * direction, direction), (-0.0006 * t.powi(3)).exp()));
    color.max(DVec3::splat(1e-4)).powf(1.0 / 2.2).extend(1.0).to_array().map(|channel| (255.0 * channel).round() as u8)
}
