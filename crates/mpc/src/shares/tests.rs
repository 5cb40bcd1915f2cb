//! Each step on shares against its plain meaning.

use fastrand::Rng;

use super::testing::*;
use super::*;

fn numbers(count: usize, range: impl std::ops::RangeBounds<i64> + Clone) -> Vec<i64> {
    let mut draws = Rng::with_seed(count as u64 + 1);
    (0..count).map(|_| draws.i64(range.clone())).collect()
}

#[test]
fn select_multiplies_either_partys_bits_by_shared_values() {
    // The last needs more than the reserve of transfers.
    let shapes = [(1, 1, 1), (0, 1, 8), (13, 2, 48), (77, 5, 17), (3, 1001, 64), (300_001, 1, 9)];
    let cases = Vec::from_iter(shapes.into_iter().flat_map(|shape| Side::BOTH.map(|chooser| (chooser, shape))));
    let found = computed(async |pair| {
        let selection = |&(chooser, (count, lanes, bits)): &(Side, (usize, usize, u32))| {
            let known = if chooser == pair.side() { numbers(count, 0..2) } else { Vec::new() };
            let (choices, values) =
                (known.iter().map(|&bit| bit as u8).collect(), split(pair, &numbers(count * lanes, ..)));
            Selection { chooser, choices, values: values.into(), lanes, bits }
        };
        let selections = Vec::from_iter(cases.iter().map(selection));
        Ok(pair.select(&selections).await?.concat())
    });
    let mut found = &found[..];
    for (_, (count, lanes, bits)) in cases {
        let (choices, values) = (numbers(count, 0..2), numbers(count * lanes, ..));
        let expected = values.iter().enumerate().map(|(at, value)| choices[at / lanes] * value);
        assert_congruent(found.split_off(..count * lanes).unwrap(), expected, bits);
    }
}

#[test]
fn lookup_gives_each_rows_entry_and_widen_its_worth() {
    let table = |row: usize| -> Table { std::array::from_fn(|at| Rng::with_seed((row * 128 + at) as u64).u16(..)) };
    for (rows, bits) in [(1, 1), (1003, 10), (300, 16)] {
        let (indices, worths) = (numbers(rows, ..), numbers(bits, -(1 << 20)..1 << 20));
        let found = computed(async |pair| {
            let is_coordinator = pair.side() == Side::Coordinator;
            let own_table = |row| if is_coordinator { table(row) } else { unreachable!("a worker has no table") };
            let entries = pair.lookup(&split(pair, &indices), bits as u32, &own_table).await?;
            pair.widen(&entries, &worths, 48).await
        });
        let worth = |entry: u16| (0..bits).map(|bit| i64::from(entry >> bit & 1) * worths[bit]).sum();
        assert_congruent(&found, (0..rows).map(|row| worth(table(row)[indices[row].rem_euclid(128) as usize])), 48);
    }
}

#[test]
fn products_floors_cuts_and_squares_are_exact() {
    let (values, factors) = (numbers(999, ..), numbers(333, ..));
    for owner in Side::BOTH {
        let found = computed(async |pair| pair.multiply((owner, &factors), &split(pair, &values), 3, 41).await);
        assert_congruent(&found, (0..999).map(|at| values[at].wrapping_mul(factors[at / 3])), 41);
    }
    let found = computed(async |pair| pair.shift_down(split(pair, &values), 9, 7).await);
    assert_congruent(&found, values.iter().map(|value| value >> 9), 7);

    let packed = Vec::from_iter(values.iter().chain(&[0, -1]).map(|value| value & !(1 << 22)));
    let found = computed(async |pair| Ok(pair.cut(&split(pair, &packed), 23, 48).await?.concat()));
    assert_congruent(&found[..1001], packed.iter().map(|value| value >> 23), 25);
    assert_congruent(&found[1001..], packed.iter().map(|value| value & ((1 << 23) - 1)), 48);

    let counts = Vec::from_iter(numbers(999, 0..8).into_iter().map(|draw| draw as u8));
    let found = computed(async |pair| Ok(vec![pair.sum_of_squares(&split(pair, &values), (&counts, 3)).await?]));
    let squares =
        values.iter().zip(&counts).map(|(value, &count)| value.wrapping_mul(*value).wrapping_mul(count.into()));
    assert_eq!(found, [squares.fold(0, i64::wrapping_add)]);
}

#[test]
fn circuits_add_and_take_logarithms_at_every_width() {
    let values = Vec::from_iter(numbers(501, ..).into_iter().enumerate().map(|(at, value)| value >> (at % 64)));
    let cases = Vec::from_iter((2..=35).flat_map(|bits| [(bits, 0), (bits, bits / 3), (bits, bits - 1)]));
    let found = computed(async |pair| {
        let mut all = Vec::new();
        for &(bits, first) in &cases {
            let mut builder = Builder::new();
            let [a, b] = Side::BOTH.map(|side| builder.input(side, bits));
            let sum = builder.add((&a, 1 + (bits + first) as usize % 3), &b, first as usize);
            let outputs = [sum.clone(), builder.logarithm(&sum, 3)].concat();
            let (worths, circuit) = (Vec::from_iter((0..outputs.len()).map(|bit| 1 << bit)), builder.finish(outputs));
            assert!(circuit.depth() as u32 <= 1 + 2 * bits.next_power_of_two().ilog2());
            let words = pair.evaluate(&circuit, values.len(), &[split(pair, &values)]).await?;
            all.extend(pair.widen(&words, &worths, 64).await?);
        }
        Ok(all)
    });
    for (found, (bits, first)) in found.chunks(values.len()).zip(cases) {
        let expected = |value: &i64| {
            let sum = value.rem_euclid(1 << bits) >> first;
            let logarithm = sum.checked_ilog2().map_or(0, |place| 8 * i64::from(place) + (sum << 3 >> place) % 8);
            sum + (logarithm << (bits - first))
        };
        assert_congruent(found, values.iter().map(expected), 64);
    }
}

#[test]
fn the_tournament_finds_the_first_largest() {
    for (length, most) in [(1, 9), (2, 2), (3, 3), (9, 4), (65, 40), (700, 128)] {
        let keys = numbers(11 * length, 0..most);
        let found = computed(async |pair| {
            let entries = split(pair, &keys).into_iter().zip(0..).map(|(key, at)| [key, pair.public(at)]).collect();
            Ok(pair.largest(entries, length, 8, 14).await?.into_iter().map(|[_, at]| at).collect())
        });
        let first_largest =
            |list: usize| (list * length..(list + 1) * length).rev().max_by_key(|&at| keys[at]).unwrap();
        assert_congruent(&found, (0..11).map(|list| first_largest(list) as i64), 14);
    }
}
