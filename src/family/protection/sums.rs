//! Shares of a sum for each row that is scored, where a worker's bits choose among the coordinator's numbers.

use std::ops::Range;

use base::error::Result;
use base::node::NodeId;
use base::ranges;
use mpc::{Selection, Session, Shares, To};

use super::{BATCH_VALUES, INPUT_LIMIT, WORKER_SIDE, batches, check_memory};
use crate::align::SharedBits;
use crate::family::Setup;
use crate::objective::separate_scores;
use crate::protocol::channels::Channels;
use crate::protocol::encoding::List;
use crate::protocol::shares::{Purpose, SumSize, SumSizes};

/// The bits of a sum.
const WIDTH: u32 = 32;

/// Where ids are shared, about so many bits of one worker's are put in shares at once.
const STRETCH_BITS: usize = 1 << 27;

/// The terms of one worker's sums. Each is a number of the coordinator's, which counts if a bit of the worker's row is set.
pub(in crate::family) struct Terms {
    pub(in crate::family) size: SumSize,
    /// At the coordinator: by score and then by term.
    pub(in crate::family) worths: Vec<i64>,
}

impl Terms {
    /// Those of so many `scores` that a `worker` has itself. Its bits are their [`number_planes`].
    pub(in crate::family) fn of_numbers(worker: NodeId, scores: usize) -> Self {
        let bits = scores as u32 * WIDTH;
        Self { size: SumSize { worker, bits, terms: WIDTH }, worths: (0..bits).map(|bit| 1 << (bit % WIDTH)).collect() }
    }
}

/// The bits of some `numbers`, which go by row and then by one of so many `scores`.
pub(in crate::family) fn number_planes(numbers: &[i64], scores: usize) -> Vec<u64> {
    let width = WIDTH as usize;
    let word = |plane: usize, numbers: &[i64]| {
        let of_score = numbers.iter().skip(plane / width).step_by(scores);
        of_score.rev().fold(0, |word, number| word << 1 | (number >> (plane % width)) as u64 & 1)
    };
    (0..scores * width).flat_map(|plane| numbers.chunks(64 * scores).map(move |it| word(plane, it))).collect()
}

/// A lead with followers knows only its own `terms`, and is told the sizes of theirs.
async fn agree_on_terms(channels: &mut Channels<'_>, terms: Vec<Terms>) -> Result<Vec<Terms>> {
    let (own, crew) = (channels.own(), channels.crew);
    if !crew.has_followers() || crew.is_follower(own) {
        return Ok(terms);
    }
    if own.is_coordinator() {
        return channels.send(crew.lead, &SumSizes(terms.iter().map(|it| it.size).collect())).map(|()| terms);
    }
    let SumSizes(List(sizes)) = channels.receive(NodeId::COORDINATOR, "name the workers that add to a score").await?;
    let is_possible = |&SumSize { worker, bits, terms }: &SumSize| {
        crew.is_follower(worker) && (1..=bits).contains(&terms) && bits as usize <= INPUT_LIMIT * WIDTH as usize
    };
    let are_possible = sizes.is_sorted_by(|a, b| a.worker < b.worker)
        && sizes.iter().filter(|size| !is_possible(size)).eq(terms.iter().map(|it| &it.size));
    if !are_possible {
        return Err(channels.unexpected(NodeId::COORDINATOR, "the size of each worker's part of a score"));
    }
    Ok(sizes.into_iter().map(|size| Terms { size, worths: Vec::new() }).collect())
}

/// Every party that takes part calls it: the coordinator with all `terms`, and a worker with its own and its `planes`. The
/// coordinator and the lead get their shares at some `positions`, by worker, by score and then by row.
pub(in crate::family) async fn select_sums(
    channels: &mut Channels<'_>,
    setup: &Setup,
    positions: Range<usize>,
    terms: Vec<Terms>,
    planes: &dyn Fn(Range<usize>) -> Vec<u64>,
) -> Result<Vec<Vec<Shares>>> {
    let terms = agree_on_terms(channels, terms).await?;
    let scores = separate_scores(setup.shape.outputs);
    let mut counts = vec![0; 1 + channels.worker_names().len()];
    terms.iter().for_each(|it| counts[it.size.worker] = it.size.bits as usize);
    let mut all = vec![vec![Shares::zeros(0, WIDTH); scores]; terms.len()];
    let row_terms = scores * terms.iter().map(|it| it.size.terms as usize).sum::<usize>();
    // A follower does not know how many bits the others have.
    let widest = if channels.crew.has_followers() { 1 << 10 } else { counts.iter().sum() };
    for stretch in setup.route.stretches(positions.clone(), (STRETCH_BITS / widest.max(1)).max(1)) {
        let bytes = counts.iter().sum::<usize>() * stretch.len() / 8 + row_terms * 3 * size_of::<u64>();
        check_memory(bytes, "the shares of the workers' bits", "Score fewer rows at once")?;
        let is_last = stretch.end == positions.end;
        let shared = setup.route.share_bits(channels, (stretch.clone(), is_last), &counts, planes).await?;
        if channels.holds_no_shares() {
            continue;
        }
        let mut session = setup.session.take(channels).await?;
        for rows in batches(stretch, row_terms) {
            let sums = sums_of(&mut session.on(channels), &terms, &shared, scores, rows).await?;
            all.iter_mut().flatten().zip(sums).for_each(|(all, sums)| all.append(sums));
        }
    }
    Ok(all)
}

/// For some `rows`, by worker and then by score. Each term takes a multiplexer, and all take one exchange.
async fn sums_of(
    session: &mut Session<'_>,
    terms: &[Terms],
    shared: &[SharedBits],
    scores: usize,
    rows: Range<usize>,
) -> Result<Vec<Shares>> {
    let by_score = || terms.iter().flat_map(|it| (0..scores).map(move |score| (it, score)));
    let mut sums = vec![Shares::zeros(rows.len(), WIDTH); scores * terms.len()];
    let count = rows.len() * by_score().map(|(it, _)| it.size.terms as usize).sum::<usize>();
    let (mut choices, mut values) = (vec![0; count], vec![0; count]);
    let mut places = choices.chunks_mut(rows.len()).zip(values.chunks_mut(rows.len()));
    for ((Terms { size, worths }, score), sums) in by_score().zip(&mut sums) {
        let (shared, each) = (&shared[size.worker], size.terms as usize);
        for (term, (choices, values)) in (score * each..(score + 1) * each).zip(&mut places) {
            shared.add_to(term % size.bits as usize, rows.start, choices);
            if session.side() != WORKER_SIDE {
                values.fill(worths[term]);
                if !shared.are_the_leads() {
                    shared.divide(choices, rows.start, values, sums);
                }
            }
        }
    }
    let values = Shares::own(values, WIDTH);
    let products = session.multiplex(&[Selection::new(WORKER_SIDE, choices, &values, 0..count, 1)]).await?;
    let mut firsts = (0..count).step_by(rows.len());
    for ((it, _), sums) in by_score().zip(&mut sums) {
        firsts.by_ref().take(it.size.terms as usize).for_each(|first| sums.add_from(&products[0], first));
    }
    Ok(sums)
}

/// The coordinator learns some lists of sums, and the lead gets empty ones.
pub(in crate::family) async fn reveal_sums(session: &mut Session<'_>, lists: &[Shares]) -> Result<Vec<Vec<i32>>> {
    let mut all = vec![Vec::new(); lists.len()];
    for (sums, revealed) in lists.iter().zip(&mut all) {
        for rows in ranges::cut(0..sums.count(), BATCH_VALUES) {
            let sums = session.reveal(Purpose::FinalScores, To::First(&sums.pick(rows))).await?;
            revealed.extend(sums.signed().into_iter().map(|sum| sum as i32));
        }
    }
    Ok(all)
}
