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

    /// Also gives the encrypted rows.
    fn multiply(&mut self, vectors: &[Vec<i64>], scale: Scale) -> (Products<'_>, Decryptor, Vec<u8>) {
        let (mut encryptor, first) = Encryptor::begin(&self.ring, scale, vectors.len(), &mut self.random);
        let mut products = Products::begin(&self.blinds, &self.matrix, scale, vectors.len(), &first).unwrap();
        let values = (0..self.matrix.rows()).flat_map(|row| vectors.iter().map(move |vector| vector[row] as u64));
        let mut all = Vec::new();
        for values in Vec::from_iter(values).chunks(2 * N * vectors.len()) {
            let encrypted = encryptor.encrypt(values);
            products.add(values.len() / vectors.len(), &encrypted).unwrap();
            all.extend(encrypted);
        }
        (products, encryptor.finish([(&self.hints, self.matrix.inputs())].into_iter()).remove(0), all)
    }

    #[track_caller]
    fn assert_exact(&mut self, vectors: &[Vec<i64>], scale: Scale) {
        let (expected, random) = (self.matrix.times(vectors, scale), &mut SecretRandom::new().unwrap());
        let (products, decryptor, _) = self.multiply(vectors, scale);
        assert_eq!(scale.all_signed(decryptor.decrypt(&products.reply(random)).unwrap()), expected);
        let (products, decryptor, _) = self.multiply(vectors, scale);
        let (replies, own) = products.reply_masked(random);
        let theirs = decryptor.decrypt(&replies).unwrap();
        assert_eq!(
            scale.all_signed(own.iter().zip(theirs).map(|(own, theirs)| own.wrapping_add(theirs)).collect()),
            expected
        );
    }
}

#[test]
fn products_equal_plain_sums_at_every_length() {
    let mut draws = fastrand::Rng::with_seed(1);
    for rows in [1, N - 1, N, N + 1, 3 * N + 77] {
        let mut column = |most: i16| (0..rows).map(|_| draws.i16(-most..=most)).collect();
        let mut pair = Pair::new(Dense::new([0, 1, 1, 2, 300, ENTRY_LIMIT, 1].map(&mut column).into()));
        let vectors: Vec<Vec<i64>> = (0..3).map(|_| (0..rows).map(|_| draws.i64(-511..512)).collect()).collect();
        pair.assert_exact(&vectors, Scale::WIDEST);
        pair.assert_exact(&vectors[..1], Scale::holding(rows as u64 * 2047 * 511).unwrap());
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
    pair.assert_exact(&[vec![(1 << 47) - 1; rows], vec![-1 << 47; rows], vec![-1; rows], shares], Scale::WIDEST);

    let bound = rows as i64 * 2047 * 511;
    let (scale, vectors) = (Scale::holding(bound as u64).unwrap(), [vec![511; rows]]);
    assert_eq!(pair.matrix.times(&vectors, scale)[..2], [bound, -bound]);
    pair.assert_exact(&vectors, scale);
}

#[test]
fn a_scale_is_the_largest_that_holds_its_bound() {
    assert_eq!(Scale::holding((1 << 47) - 1), Some(Scale::WIDEST));
    assert_eq!(Scale::holding(1 << 47), None);
    assert_eq!([1023, 1024].map(|bound| Scale::holding(bound).unwrap().delta_bits), [93, 92]);
}

#[test]
fn the_transform_multiplies_as_the_schoolbook_does() {
    let (contribution, mut draws) = ([[7; 32]], fastrand::Rng::with_seed(3));
    let seed = blake3::derive_key("cotangent sealed product 1: public polynomials", &contribution[0]);
    let (ring, limbs) = (Ring::new(&contribution, 1), Ring::limbs(&seed, 1));
    let wide = |at: usize| (0..4).map(|limb| (limbs[limb][at] as i128) << (26 * limb)).sum::<i128>();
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
fn floods_are_sums_of_four_uniform_draws_down_to_their_last_bit() {
    for scale in [Scale::WIDEST, Scale::holding(100).unwrap()] {
        let floods = samplers::floods(&mut SecretRandom::new().unwrap(), scale, 100_000);
        let eighth = 1_i128 << (scale.delta_bits - 3);
        // The Irwin-Hall distribution's mass in each of its four stretches.
        assert_follows(
            floods.iter().map(|flood| ((flood + 2 * eighth) / eighth) as usize),
            &[1.0, 11.0, 11.0, 1.0].map(|ways| ways / 24.0),
        );
        assert_follows(floods.iter().map(|flood| (flood & 15) as usize), &[1.0 / 16.0; 16]);
    }
}

#[test]
fn encrypted_zeros_hints_of_zeros_and_masked_results_look_uniform_and_never_repeat() {
    let mut pair = Pair::new(Dense::new(vec![vec![0; N]; 8]));
    let zeros = vec![vec![0; N]; 2];
    let encrypted = [(); 2].map(|()| pair.multiply(&zeros, Scale::WIDEST).2).concat();
    assert_follows(encrypted.iter().map(|&byte| byte.into()), &[1.0 / 256.0; 256]);
    // Two vectors under one secret would share their high parts.
    let highs = encrypted.chunks(N * ROW_BYTES).flat_map(|vector| vector[..8 * N].chunks(8));
    assert_eq!(std::collections::HashSet::<&[u8]>::from_iter(highs).len(), 4 * N);

    let hints = Blinds::default().next_hints(&pair.ring, &pair.matrix, 8, &mut pair.random).unwrap();
    assert_follows(hints.iter().flat_map(|word| word.to_le_bytes()).map(usize::from), &[1.0 / 256.0; 256]);
    assert_eq!(std::collections::HashSet::<u64>::from_iter(hints).len(), 8 * N);

    let (products, decryptor, _) = pair.multiply(&vec![vec![0; N]; 40], Scale::WIDEST);
    let opened = decryptor.decrypt(&products.reply_masked(&mut SecretRandom::new().unwrap()).0).unwrap();
    assert_follows(
        opened.iter().flat_map(|word| (0..12).map(move |at| (word >> (4 * at) & 15) as usize)),
        &[1.0 / 16.0; 16],
    );
}

#[test]
fn bytes_that_are_not_the_schemes_are_refused() {
    let mut pair = Pair::new(Dense::new(vec![vec![1; 10]; 100]));
    assert!(Hints::default().extend(&[0; N - 1]).is_err());
    assert!(Products::begin(&pair.blinds, &pair.matrix, Scale::WIDEST, 1, &[0; 13]).is_err());
    let (mut products, decryptor, encrypted) = pair.multiply(&[vec![5; 10]], Scale::WIDEST);
    assert!(products.add(10, &encrypted).is_err() && products.add(0, &encrypted).is_err());
    assert_eq!(decryptor.decrypt(&[0; 100]), Err(Malformed("a sum whose noise is out of range")));
}
