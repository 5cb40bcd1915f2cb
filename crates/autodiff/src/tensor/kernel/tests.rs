use fastrand::Rng;

use super::{Chain, Layout, Path, Real, elementwise, product, reference};

const CHAINS: [Chain; 4] = [
    Chain::Product(Layout::Plain),
    Chain::Product(Layout::TransposeLeft),
    Chain::Product(Layout::TransposeRight),
    Chain::SquaredDistance,
];

type Function<T> = fn(Path, &mut [T]);

/// Values in (-`reach`, `reach`), each scaled down by a power of two below 2^`octaves`.
fn draw<T: Real>(rng: &mut Rng, count: usize, reach: f64, octaves: u64) -> Vec<T> {
    let mut value = || libm::scalbn(rng.u64(..) as i64 as f64 * reach, -63 - (rng.u64(..) % octaves) as i32);
    (0..count).map(|_| T::from_f64(value())).collect()
}

/// All NaNs count as one, since their payloads differ between processors.
fn bits<T: Real>(values: &[T]) -> Vec<Option<u64>> {
    values.iter().map(|value| Some(value.to_f64()).filter(|value| !value.is_nan()).map(f64::to_bits)).collect()
}

fn apply<T: Real>(function: Function<T>, path: Path, inputs: &[T]) -> Vec<T> {
    let mut values = inputs.to_vec();
    function(path, &mut values);
    values
}

fn assert_paths_match_reference<T: Real>(size: [usize; 3], a: &[T], b: &[T]) {
    for chain in CHAINS {
        let expected = bits(&reference::evaluate(chain, size, a, b, 0..size[0]));
        for (name, path) in Path::available() {
            assert!(bits(&product::evaluate(path, chain, size, a, b)) == expected, "{name} {chain:?} {size:?}");
        }
    }
}

#[test]
fn each_layout_reads_its_factors_as_documented() {
    let (a, b) = ([1.0, 2.0, 3.0, 4.0], [5.0, 6.0, 7.0, 8.0, 9.0, 10.0]);
    let product = |layout| super::matmul(layout, [2, 2, 3], &a, &b);
    assert_eq!(product(Layout::Plain), [21.0, 24.0, 27.0, 47.0, 54.0, 61.0]);
    assert_eq!(product(Layout::TransposeLeft), [29.0, 33.0, 37.0, 42.0, 48.0, 54.0]);
    assert_eq!(product(Layout::TransposeRight), [17.0, 23.0, 29.0, 39.0, 53.0, 67.0]);
    assert_eq!(super::squared_distance([2, 2, 3], &a, &b), [32.0, 72.0, 128.0, 8.0, 32.0, 72.0]);
}

#[test]
fn every_path_gives_the_reference_bits_on_awkward_sizes() {
    fn check<T: Real>(rng: &mut Rng, [m, k, n]: [usize; 3]) {
        assert_paths_match_reference::<T>([m, k, n], &draw(rng, m * k, 4.0, 12), &draw(rng, k * n, 4.0, 12));
    }
    let mut rng = Rng::with_seed(1);
    let mut sizes = vec![[9, product::PANEL_DEPTH + 1, 35], [7, 2 * product::PANEL_DEPTH + 19, 3], [11, 21, 130]];
    // Enough work for threads to share.
    sizes.push([131, 259, 257]);
    for m in [0, 1, 6, 8, 13] {
        for k in [0, 1, 3, 16, 37] {
            sizes.extend([0, 1, 2, 5, 8, 10, 16, 17, 32, 49].map(|n| [m, k, n]));
        }
    }
    for size in sizes {
        check::<f32>(&mut rng, size);
        check::<f64>(&mut rng, size);
    }
}

#[test]
fn a_value_that_is_not_finite_spoils_only_its_own_outputs() {
    let mut rng = Rng::with_seed(2);
    let (mut a, mut b) = (draw::<f32>(&mut rng, 9 * 17, 1.0, 1), draw::<f32>(&mut rng, 17 * 10, 1.0, 1));
    (a[20], b[10], b[169]) = (f32::INFINITY, f32::NAN, f32::NEG_INFINITY);
    assert_paths_match_reference([9, 17, 10], &a, &b);
}

#[test]
fn a_chain_starts_from_positive_zero() {
    for (name, path) in Path::available() {
        assert_eq!(bits(&product::evaluate(path, CHAINS[0], [1, 1, 1], &[-0.0], &[1.0])), [Some(0)], "{name}");
    }
}

#[test]
fn a_multiply_add_rounds_once_where_musl_rounds_twice() {
    let [a, b, c] = [0x9700_0800, 0x1cff_f001, 0x0001_0002].map(f32::from_bits);
    for (name, path) in Path::available() {
        let sum = product::evaluate(path, CHAINS[0], [1, 2, 1], &[c, a], &[1.0, b]);
        assert_eq!(sum[0].to_bits(), 0x0001_0001, "{name}");
    }
}

/// Inputs over the whole range of `exp`, and many small ones.
fn arguments<T: Real>() -> Vec<T> {
    let mut rng = Rng::with_seed(3);
    [(T::EXP_LIMIT, 1), (24.0, 8), (1.0, 160)].map(|(reach, octaves)| draw(&mut rng, 10_001, reach, octaves)).concat()
}

#[test]
fn exp_and_tanh_give_the_same_bits_on_every_path_and_machine() {
    fn hash<T: Real>(hasher: &mut blake3::Hasher, path: Path) {
        for function in [elementwise::exp, elementwise::tanh] {
            for value in apply::<T>(function, path, &arguments()) {
                hasher.update(&value.to_f64().to_le_bytes());
            }
        }
    }
    for (name, path) in Path::available() {
        let mut hasher = blake3::Hasher::new();
        hash::<f32>(&mut hasher, path);
        hash::<f64>(&mut hasher, path);
        // A new digest here means that no stored run can be replayed.
        assert_eq!(&hasher.finalize().to_hex()[..16], "27c59ac43b4fa9af", "{name}");
    }
}

#[test]
fn exp_and_tanh_stay_within_a_few_ulps_of_libm() {
    fn distance<T: Real>(function: Function<T>, peer: fn(f64) -> f64, rank: fn(T) -> u64) -> Option<u64> {
        let inputs = arguments::<T>();
        let outputs = apply(function, Path::selected(), &inputs);
        inputs.iter().zip(outputs).map(|(x, y)| rank(y).abs_diff(rank(T::from_f64(peer(x.to_f64()))))).max()
    }
    assert!(distance::<f32>(elementwise::exp, libm::exp, |y| y.to_bits().into()).unwrap() <= 1);
    assert!(distance::<f32>(elementwise::tanh, libm::tanh, |y| y.to_bits().into()).unwrap() <= 1);
    assert!(distance::<f64>(elementwise::exp, libm::exp, f64::to_bits).unwrap() <= 1);
    // libm's own tanh is up to two ulps off.
    assert!(distance::<f64>(elementwise::tanh, libm::tanh, f64::to_bits).unwrap() <= 3);
}

#[test]
fn exp_and_tanh_are_right_at_the_edges() {
    fn check<T: Real>(function: Function<T>, cases: &[(f64, f64)]) {
        let (inputs, expected): (Vec<T>, Vec<T>) = cases.iter().map(|&(x, y)| (T::from_f64(x), T::from_f64(y))).unzip();
        for (name, path) in Path::available() {
            assert_eq!(bits(&apply(function, path, &inputs)), bits(&expected), "{name} {inputs:?}");
        }
    }
    let (infinity, nan) = (f64::INFINITY, f64::NAN);
    let exp = [(-0.0, 1.0), (-1000.0, 0.0), (-infinity, 0.0), (710.0, infinity), (infinity, infinity), (nan, nan)];
    check::<f32>(elementwise::exp, &exp);
    check::<f64>(elementwise::exp, &exp);
    check::<f32>(elementwise::exp, &[(-103.9, 1.4e-45), (-104.0, 0.0), (88.73, infinity)]);
    check::<f64>(elementwise::exp, &[(-745.1, 5e-324), (-745.2, 0.0), (709.79, infinity)]);
    let odd = [(0.0, 0.0), (5e-324, 5e-324), (1e-45, 1e-45), (1e-20, 1e-20), (19.5, 1.0), (infinity, 1.0), (nan, nan)];
    let tanh = [odd, odd.map(|(x, y)| (-x, -y))].concat();
    check::<f32>(elementwise::tanh, &tanh);
    check::<f64>(elementwise::tanh, &tanh);
}

#[test]
fn a_value_that_is_not_finite_is_found_wherever_it_lies() {
    fn check<T: Real>(path: Path, largest: T) {
        let finite = [largest, -largest, -T::ZERO, T::ONE, T::from_f64(1e-40)].repeat(7);
        assert!(elementwise::all_finite(path, &finite) && elementwise::all_finite::<T>(path, &[]));
        for at in 0..finite.len() {
            for bad in [f64::NAN, f64::INFINITY, f64::NEG_INFINITY] {
                let mut values = finite.clone();
                values[at] = T::from_f64(bad);
                assert!(!elementwise::all_finite(path, &values), "{path:?} missed {bad} at {at}");
            }
        }
    }
    for (_, path) in Path::available() {
        check(path, f32::MAX);
        check(path, f64::MAX);
    }
}

#[test]
fn an_unknown_path_is_refused_with_the_known_ones() {
    assert!(matches!(Path::named("scalar"), Ok(Path::Scalar)));
    let message = Path::named("avx3").unwrap_err();
    assert!(message.contains("COTANGENT_SIMD is \"avx3\"") && message.contains("scalar"), "{message}");
}
