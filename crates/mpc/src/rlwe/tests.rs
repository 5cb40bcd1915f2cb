//! The RLWE product against plain sums, and its samplers against their distributions.

use std::ops::Range;

use super::ring::{Factor, ProductSum, Spectrum, Wide};
use super::*;
use crate::channel::Malformed;
use crate::random::SecretRandom;

/// By input.
pub(crate) struct Dense(Vec<Vec<i16>>, Vec<usize>);

impl Dense {
    pub(crate) fn new(columns: Vec<Vec<i16>>) -> Self {
        let inputs = Vec::from_iter(0..columns.len());
        Self(columns, inputs)
    }

    pub(crate) fn times(&self, vectors: &[Vec<i64>], scale: Scale) -> Vec<i64> {
        let dot = |x: &[i16], v: &[i64]| x.iter().zip(v).map(|(&x, &v)| i128::from(x) * i128::from(v)).sum::<i128>();
        self.0.iter().flat_map(|x| vectors.iter().map(|v| scale.signed(dot(x, v) as u64))).collect()
    }
}

impl Matrix for Dense {
    fn weighted_sums(&self, rows: Range<usize>, weights: &[i64]) -> Vec<i64> {
        let terms = |row: usize| self.0.iter().zip(weights).map(move |(x, weight)| weight.wrapping_mul(x[row].into()));
        rows.map(|row| terms(row).fold(0, i64::wrapping_add)).collect()
    }

    fn rows(&self) -> usize {
        self.0[0].len()
    }

    fn inputs(&self) -> &[usize] {
        &self.1
    }

    fn largest(&self) -> i16 {
        self.0.iter().flatten().map(|entry| entry.abs()).max().unwrap()
    }

    fn write_input(&self, place: usize, rows: Range<usize>, entries: &mut [f64]) {
        entries.iter_mut().zip(&self.0[place][rows]).for_each(|(entry, &x)| *entry = x.into());
    }

    fn add_products(&self, rows: Range<usize>, values: &[u64], lanes: usize, sums: &mut [u64]) {
        for (column, sums) in self.0.iter().zip(sums.chunks_mut(lanes)) {
            for (&x, values) in column[rows.clone()].iter().zip(values.chunks(lanes)) {
                sums.iter_mut().zip(values).for_each(|(sum, v)| *sum = sum.wrapping_add(v.wrapping_mul(x as u64)));
            }
        }
    }
}

struct Pair {
    matrix: Dense,
    ring: Ring,
    blinds: Blinds,
    hints: Hints,
    random: SecretRandom,
}

impl Pair {
    fn new(matrix: Dense) -> Self {
        let (mut random, mut blinds, mut hints) = (SecretRandom::new().unwrap(), Blinds::default(), Hints::default());
        let ring = Ring::new(&[random.bytes(), random.bytes()], matrix.rows());
        while let Some(words) = blinds.next_hints(&ring, &matrix, 5, &mut random) {
            hints.extend(&words).unwrap();
        }
        Self { matrix, ring, blinds, hints, random }
    }

    /// The owner's shares, the holder's, and the encrypted rows.
    fn multiply(&mut self, vectors: &[Vec<i64>], scale: Scale) -> (Vec<u64>, Vec<u64>, Vec<u8>) {
        let (mut encryptor, first) = Encryptor::begin(&self.ring, scale, vectors.len(), &mut self.random);
        let mut products = Products::begin(&self.blinds, &self.matrix, scale, vectors.len(), &first).unwrap();
        let values = (0..self.matrix.rows()).flat_map(|row| vectors.iter().map(move |vector| vector[row] as u64));
        let mut all = Vec::new();
        for values in Vec::from_iter(values).chunks(2 * N * vectors.len()) {
            let encrypted = encryptor.encrypt(values);
            products.add(&encrypted, vec![0; values.len()]).unwrap();
            all.extend(encrypted);
        }
        (products.shares(), encryptor.shares(&self.hints, self.matrix.inputs()), all)
    }

    fn scale(&self, width: u32) -> Scale {
        let squares =
            self.matrix.0.iter().map(|column| column.iter().map(|&x| u64::from(x.unsigned_abs()).pow(2)).sum());
        Scale::new(width, Load { rows: self.matrix.rows(), inputs: 1, squares: squares.max().unwrap(), vectors: 1 })
            .unwrap()
    }

    /// Each product's noise, as a share of the most that it may be.
    fn noises(&mut self, vectors: &[Vec<i64>], width: u32) -> Vec<f64> {
        let scale = self.scale(width);
        let (own, theirs, _) = self.multiply(vectors, scale);
        let sums = own.into_iter().zip(theirs).map(|(own, theirs)| own.wrapping_add(theirs));
        let noises =
            sums.zip(self.matrix.times(vectors, scale)).map(|(sum, it)| sum.wrapping_sub(scale.raise(it as u64)));
        noises.map(|noise| noise as i64 as f64 / scale.offset() as f64).collect()
    }

    #[track_caller]
    fn assert_exact(&mut self, vectors: &[Vec<i64>], width: u32) {
        assert!(self.noises(vectors, width).iter().all(|noise| noise.abs() < 1.0));
    }
}

#[test]
fn products_equal_plain_sums_at_every_length() {
    let mut draws = fastrand::Rng::with_seed(1);
    for rows in [1, N - 1, N, N + 1, 3 * N + 77] {
        let mut column = |most: i16| (0..rows).map(|_| draws.i16(-most..=most)).collect();
        let mut pair = Pair::new(Dense::new([0, 1, 1, 2, 300, ENTRY_LIMIT, 1].map(&mut column).into()));
        let vectors: Vec<Vec<i64>> = (0..3).map(|_| (0..rows).map(|_| draws.i64(-511..512)).collect()).collect();
        pair.assert_exact(&vectors, Scale::MOST_BITS);
        pair.assert_exact(&vectors[..1], 2);
    }
}

#[test]
fn extremes_are_exact_and_larger_sums_wrap() {
    let rows = 9 * N;
    let alternating = (0..rows).map(|row| if row % 2 == 0 { ENTRY_LIMIT } else { -ENTRY_LIMIT }).collect();
    let mut pair =
        Pair::new(Dense::new(vec![vec![ENTRY_LIMIT; rows], vec![-ENTRY_LIMIT; rows], alternating, vec![1; rows]]));
    let mut draws = fastrand::Rng::with_seed(2);
    let shares = (0..rows).map(|_| draws.i64(..)).collect();
    pair.assert_exact(&[vec![(1 << 47) - 1; rows], vec![-1 << 47; rows], vec![-1; rows], shares], Scale::MOST_BITS);

    let bound = rows as i64 * 2047 * 511;
    let (scale, vectors) = (pair.scale(bound.ilog2() + 2), [vec![511; rows]]);
    assert_eq!(pair.matrix.times(&vectors, scale)[..2], [bound, -bound]);
    pair.assert_exact(&vectors, scale.width());
}

#[test]
fn the_noise_has_at_most_a_tenth_of_its_limit_as_its_deviation_and_no_bit_is_wasted() {
    let mut draws = fastrand::Rng::with_seed(4);
    for (rows, most, width) in [(300, 1, 37), (3 * N, 1, 20), (2 * N, ENTRY_LIMIT, 31), (2 * N, ENTRY_LIMIT, 48)] {
        let mut pair =
            Pair::new(Dense::new((0..40).map(|_| (0..rows).map(|_| draws.i16(-most..=most)).collect()).collect()));
        let noises = pair.noises(&vec![vec![1; rows]; 25], width);
        let deviation = (noises.iter().map(|noise| noise * noise).sum::<f64>() / noises.len() as f64).sqrt();
        assert!((0.04..0.11).contains(&deviation), "{rows} rows, {width} bits: {deviation}");
    }
    let tallest = Load { rows: 100_000_000, inputs: 255, squares: 100_000_000, vectors: 10 };
    assert!(Scale::new(48, tallest).is_some() && Scale::new(49, tallest).is_none());
    assert_eq!(Scale::new(48, Load { squares: u64::MAX, ..tallest }), None);
}

#[test]
fn the_transform_multiplies_as_the_schoolbook_does() {
    let (contribution, mut draws) = ([[7; 32]], fastrand::Rng::with_seed(3));
    let seed = blake3::derive_key("cotangent sealed product 1: public polynomials", &contribution[0]);
    let (ring, limbs) = (Ring::new(&contribution, 1), Ring::limbs(&seed, 1));
    let wide = |at: usize| (0..3).map(|limb| (limbs[limb][at] as i128) << (26 * limb)).sum::<i128>();
    let small: Vec<i16> = (0..N).map(|_| draws.i16(-ENTRY_LIMIT..=ENTRY_LIMIT)).collect();
    for factor in [Factor::Plain, Factor::Adjoint] {
        let (mut sum, mut product) = (ProductSum::zero(), Wide::of_errors(vec![0; N]));
        sum.add(&ring, 1, factor, &Spectrum::of_ternary(&small));
        sum.add_to(&mut product);
        for at in [0, 1, N / 2 - 1, N / 2, N - 1] {
            // Yᴺ is −1, so an index that leaves the polynomial changes the sign.
            let term = |other: usize| {
                let index = if matches!(factor, Factor::Plain) { N + at - other } else { N + other - at };
                wide(index % N) * i128::from(small[other]) * if index < N { -1 } else { 1 }
            };
            let expected = (0..N).map(term).fold(0, i128::wrapping_add) as u128 % (1 << MODULUS_BITS);
            assert_eq!(u128::from(product.high[at]) << LOW_BITS | product.low[at] as u128, expected);
        }
    }
}

/// Pearson's statistic must be within about six deviations of its mean, which a right sampler misses once in 10⁵ runs
/// at worst.
#[track_caller]
fn assert_follows(samples: impl Iterator<Item = usize>, chances: &[f64]) {
    let mut counts = vec![0.0; chances.len()];
    samples.for_each(|sample| counts[sample] += 1.0);
    let (total, freedom) = (counts.iter().sum::<f64>(), (chances.len() - 1) as f64);
    let statistic: f64 =
        counts.iter().zip(chances).map(|(count, p)| (count - total * p) * (count - total * p) / (total * p)).sum();
    assert!(statistic < freedom + 6.0 * (2.0 * freedom).sqrt() + 20.0, "{statistic} for {counts:?}");
}

#[test]
fn secrets_are_uniform_and_errors_are_binomial() {
    let mut random = SecretRandom::new().unwrap();
    let secrets: Vec<i16> = (0..50).flat_map(|_| samplers::ternary(&mut random)).collect();
    assert_follows(secrets.chunks(2).map(|pair| (3 * pair[0] + pair[1] + 4) as usize), &[1.0 / 9.0; 9]);

    let mut chances = vec![0.0; 21];
    let mut ways = 1.0;
    for heads in 0..=42_i64 {
        chances[((heads - 21).clamp(-10, 10) + 10) as usize] += ways / (1_u64 << 42) as f64;
        ways *= (42 - heads) as f64 / (heads + 1) as f64;
    }
    let errors = (0..100).flat_map(|_| samplers::errors(&mut random));
    assert_follows(errors.map(|error| (error.clamp(-10, 10) + 10) as usize), &chances);
}

#[test]
fn encrypted_zeros_and_hints_of_zeros_look_uniform_and_never_repeat() {
    let mut pair = Pair::new(Dense::new(vec![vec![1; N]; 8]));
    let (zeros, scale) = (vec![vec![0; N]; 2], pair.scale(48));
    let encrypted = [(); 2].map(|()| pair.multiply(&zeros, scale).2).concat();
    assert_follows(encrypted.iter().map(|&byte| byte.into()), &[1.0 / 256.0; 256]);
    // Two vectors under one secret would share their leading bits.
    let highs =
        encrypted.chunks(scale.row.bytes(N)).flat_map(|vector| scale.row.highs(vector, N).map(|high| high >> 10));
    assert_eq!(std::collections::HashSet::<u64>::from_iter(highs).len(), 4 * N);

    let hints =
        Blinds::default().next_hints(&pair.ring, &Dense::new(vec![vec![0; N]; 8]), 8, &mut pair.random).unwrap();
    assert_follows(hints.iter().flat_map(|word| word.to_le_bytes()).map(usize::from), &[1.0 / 256.0; 256]);
    assert_eq!(std::collections::HashSet::<u64>::from_iter(hints).len(), 8 * N);
}

#[test]
fn bytes_that_are_not_the_schemes_are_refused() {
    let mut pair = Pair::new(Dense::new(vec![vec![1; 10]; 100]));
    let scale = pair.scale(48);
    assert!(Hints::default().extend(&[0; N - 1]).is_err());
    assert!(Products::begin(&pair.blinds, &pair.matrix, scale, 1, &[0; 13]).is_err());
    let (mut encryptor, first) = Encryptor::begin(&pair.ring, scale, 1, &mut pair.random);
    let mut products = Products::begin(&pair.blinds, &pair.matrix, scale, 1, &first).unwrap();
    let encrypted = encryptor.encrypt(&[5; 10]);
    assert_eq!(products.add(&encrypted[1..], vec![0; 10]), Err(Malformed("an encrypted vector of the wrong length")));
    assert!(products.add(&encrypted, vec![0; 10]).is_ok() && products.add(&encrypted, vec![0; 10]).is_err());
}
