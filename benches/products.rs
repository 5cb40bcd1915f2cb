//! GFLOP/s of one matrix product, ours and `matrixmultiply`'s: `products f32|f64 plain|left|right M K N`.

use std::hint::black_box;
use std::time::{Duration, Instant};

use autodiff::tensor::kernel::{self, Layout};
use autodiff::tensor::{Real, Tensor};

#[global_allocator]
static ALLOCATOR: dlmalloc::GlobalDlmalloc = dlmalloc::GlobalDlmalloc;

type Gemm<T> =
    unsafe fn(usize, usize, usize, T, *const T, isize, isize, *const T, isize, isize, T, *mut T, isize, isize);

fn rate([m, k, n]: [usize; 3], mut product: impl FnMut()) -> f64 {
    let (started, mut count) = (Instant::now(), 0);
    while started.elapsed() < Duration::from_millis(100) {
        product();
        count += 1;
    }
    (2 * m * k * n * count) as f64 / started.elapsed().as_secs_f64() / 1e9
}

fn compare<T: Real>(layout: Layout, size @ [m, k, n]: [usize; 3], gemm: Gemm<T>) {
    let [a, b, mut out] =
        [m * k, k * n, m * n].map(|count| Vec::from_iter((0..count).map(|at| T::from_f64((at % 13) as f64 / 7.0))));
    let a_strides = if layout == Layout::TransposeLeft { (1, m as isize) } else { (k as isize, 1) };
    let b_strides = if layout == Layout::TransposeRight { (1, k as isize) } else { (n as isize, 1) };
    let ours = rate(size, || drop(black_box(Tensor::from_vec(m, n, kernel::matmul(layout, size, &a, &b)))));
    // The strides stay within the three buffers, which have m·k, k·n and m·n values.
    #[allow(unsafe_code)]
    let theirs = rate(size, || unsafe {
        let (a, b, out) = (a.as_ptr(), b.as_ptr(), black_box(out.as_mut_ptr()));
        gemm(m, k, n, T::ONE, a, a_strides.0, a_strides.1, b, b_strides.0, b_strides.1, T::ZERO, out, n as isize, 1);
    });
    println!("{ours} {theirs}");
}

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [precision, layout, m, k, n] = &arguments[..] else { return println!("Use `benches/run kernels`.") };
    let size = [m, k, n].map(|extent| extent.parse().expect("a size is a number"));
    let layout = match layout.as_str() {
        "left" => Layout::TransposeLeft,
        "right" => Layout::TransposeRight,
        _ => Layout::Plain,
    };
    if precision == "f32" {
        compare(layout, size, matrixmultiply::sgemm)
    } else {
        compare(layout, size, matrixmultiply::dgemm)
    }
}
