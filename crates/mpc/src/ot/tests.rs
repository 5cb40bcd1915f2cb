//! Each kind of transfer against its meaning.

use super::columns::transpose;
use super::hash::Hasher;
use std::collections::HashSet;

use super::base::Offer;
use super::extension::ChosenKeys;
use super::*;
use crate::block::Permutation;
use crate::random::SecretRandom;

/// The receiver has the key that it chose, its choices are even, and the other key bears no fixed relation to it.
#[track_caller]
fn assert_transfers(sent: &[Vec<Block>; 2], chosen: &ChosenKeys) {
    let count = chosen.keys.len();
    assert!(sent.iter().all(|keys| keys.len() == count));
    assert!((0..count).all(|at| sent[usize::from(chosen.choices[at])][at] == chosen.keys[at]));
    let sample = count.min(5000);
    let values = (0..sample).flat_map(|at| [sent[0][at], sent[1][at], sent[0][at] ^ sent[1][at]]);
    assert_eq!(HashSet::<Block>::from_iter(values).len(), 3 * sample);
    let ones = chosen.choices.iter().filter(|&&choice| choice == 1).count();
    let repeats = chosen.choices.windows(2).filter(|pair| pair[0] == pair[1]).count();
    // Six deviations.
    assert!(
        [ones, repeats]
            .iter()
            .all(|&half| (half as f64 - count as f64 / 2.0).abs() < 3.0 * (count as f64).sqrt() + 1.0)
    );
}

#[test]
fn transposing_swaps_rows_and_columns() {
    let (length, mut draws) = (3, fastrand::Rng::with_seed(1));
    let columns: Vec<Block> = (0..WIDTH * length).map(|_| draws.u128(..)).collect();
    let mut rows = columns.clone();
    transpose(&mut rows);
    for (row, column) in (0..WIDTH * length).flat_map(|row| (0..WIDTH).map(move |column| (row, column))) {
        assert_eq!(rows[row] >> column & 1, columns[column * length + row % length] >> (row / length) & 1);
    }
}

#[test]
fn the_hash_is_the_papers_and_no_key_serves_more_than_its_share() {
    let mut keys = hash::Rekeying::new(b"material");
    let mut hash = || {
        // The halves (3, 42) become (41, 3).
        let turned: Block = 41 << 64 | 3;
        let mut block = [turned];
        keys.next_cipher().apply(&mut block);
        block[0] ^ turned
    };
    let expected = [512, 188, 5].map(|count| vec![hash(); count]).concat();
    let mut hasher = Hasher::new(hash::Rekeying::new(b"material"));
    let transfers = Chosen(vec![3 << 64 | 42; 700]);
    assert_eq!([700, 5].map(|count| hasher.chosen(&transfers, 0..count, 1).1.to_vec()).concat(), expected);
    assert_eq!(HashSet::<&Block>::from_iter(hasher.chosen(&transfers, 0..1, 2000).1).len(), 2000);
}

#[test]
fn base_transfers_give_the_chosen_key_alone() {
    let random = &mut SecretRandom::new().unwrap();
    let ((offer, point), choices) = (Offer::new(random), random.blocks(1)[0]);
    let (keys, answers) = base::choose(&point, choices, random).unwrap();
    for (number, (pair, key)) in offer.keys(&answers).unwrap().into_iter().zip(keys).enumerate() {
        let choice = (choices >> number & 1) as usize;
        assert!(pair[choice] == key && pair[1 - choice] != key);
    }
    for bad in [[0; 32], [0xff; 32]] {
        assert!(base::choose(&bad, 0, random).is_err() && Offer::new(random).0.keys(&[bad; WIDTH]).is_err());
    }
    assert!(Offer::new(random).0.keys(&answers[1..]).is_err());
}

#[test]
fn extension_gives_any_number_of_transfers() {
    let random = &mut SecretRandom::new().unwrap();
    let (mut sender, mut receiver) = extension::pair(random);
    let mut seen = HashSet::new();
    for count in [1, 128, 129, 129, 20_000] {
        let (chosen, message) = receiver.extend(count, random);
        assert_transfers(&sender.extend(count, &message).unwrap(), &chosen);
        // A column's generator that started again would show the sum of two sets of choices.
        assert!(message.chunks(16).all(|block| seen.insert(block.to_vec())));
    }
    assert!(sender.extend(128, &[0; 16]).is_err());
}

#[test]
fn a_punctured_tree_differs_by_delta_at_the_place_that_the_choices_pick() {
    let mut draws = fastrand::Rng::with_seed(2);
    for choices in 0..32_usize {
        let [root, delta] = [draws.u128(..), draws.u128(..) | 1];
        let sent = Vec::from_iter((0..5).map(|_| draws.u128(..) & !1));
        let chosen = Vec::from_iter((0..5).map(|level| sent[level] ^ (delta * (choices >> level & 1) as Block)));
        let (mut message, mut expected, mut leaves) = (Vec::new(), [0; 32], [0; 32]);
        punctured::send(&Permutation::new(7), root, &sent, delta, &mut expected, &mut message);
        expected[31 - choices] ^= delta;
        punctured::receive(&Permutation::new(7), &chosen, &message, &mut leaves);
        assert_eq!(leaves, expected);
        assert_eq!(HashSet::from(leaves).len(), 32);
    }
}

#[test]
fn silent_transfers_hold_through_three_rounds_at_under_three_bits_each() {
    let random = &mut SecretRandom::new().unwrap();
    let (sender, receiver) = extension::pair(random);
    let (mut receiver, first) = silent::Receiver::new(receiver, random);
    let mut sender = silent::Sender::new(sender, &first, random).unwrap();
    let mut sizes = Vec::new();
    for count in [1, 1_100_000].into_iter().chain([400_000; 8]) {
        let (sent, message) = sender.extend(count);
        let chosen = receiver.extend(count, &message).unwrap();
        let (choices, keys) = receiver.hasher.chosen(&chosen, 0..chosen.count(), 1);
        let chosen = ChosenKeys { choices: choices.to_vec(), keys: keys.to_vec() };
        assert_transfers(&sender.hasher.sent(&sent, 0..sent.count(), 1).map(<[Block]>::to_vec), &chosen);
        assert!((count..count + 512).contains(&chosen.keys.len()));
        sizes.push(8.0 * message.len() as f64 / count as f64);
    }
    assert!(sizes[2..].iter().sum::<f64>() / 8.0 < 2.6, "{sizes:?}");
    let (_, message) = sender.extend(1);
    assert!(receiver.extend(1, &message[1..]).is_err() && receiver.extend(1, &[&message[..], &[0]].concat()).is_err());
}
