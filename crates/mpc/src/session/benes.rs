//! A network of switches that can give any order to any number of values. It is that of Beneš ("Optimal Rearrangeable
//! Multistage Connecting Networks", 1964), with the switches left out that would reach past the last value.
//!
//! A layer pairs the places that differ in one bit. That bit rises from the lowest to the highest, and then falls again.

/// The bits in which the layers of the network's first half pair their places.
fn strides(count: usize) -> impl DoubleEndedIterator<Item = usize> + Clone {
    (0..count.next_power_of_two().ilog2()).map(|bit| 1 << bit)
}

fn layer(count: usize, stride: usize) -> impl Iterator<Item = [usize; 2]> + Clone {
    (0..count - stride).filter(move |place| place & stride == 0).map(move |place| [place, place + stride])
}

/// The two places of each switch, in the order in which the switches act.
pub(super) fn switches(count: usize) -> impl Iterator<Item = [usize; 2]> + Clone {
    strides(count).chain(strides(count).rev()).flat_map(move |stride| layer(count, stride))
}

/// By place: the half of the network that its value goes through. The two values of a switch take different halves, on the
/// way in and on the way out, and one without a switch stays in the lower half.
fn halves(destinations: &[u32], sources: &[u32], stride: usize) -> Vec<u8> {
    const OPEN: u8 = 2;
    let count = destinations.len();
    let mut halves = vec![OPEN; count];
    for mut place in (0..count).filter(|place| place ^ stride >= count).chain(0..count) {
        while halves[place] == OPEN {
            halves[place] = 0;
            let Some(&neighbour) = sources.get(destinations[place] as usize ^ stride) else { break };
            halves[neighbour as usize] = 1;
            place = neighbour as usize ^ stride;
        }
    }
    halves
}

/// By switch: 1 if it must swap its values, for the value at each place to end at that place's destination.
pub(super) fn settings(mut destinations: Vec<u32>) -> Vec<u8> {
    let count = destinations.len();
    let mut inward = Vec::new();
    let mut outward = Vec::new();
    let mut sources = vec![0; count];
    for stride in strides(count) {
        destinations.iter().zip(0..).for_each(|(&destination, place)| sources[destination as usize] = place);
        let halves = halves(&destinations, &sources, stride);
        inward.extend(layer(count, stride).map(|[lower, _]| halves[lower]));
        outward.push(Vec::from_iter(layer(count, stride).map(|[lower, _]| halves[sources[lower] as usize])));

        let within = |place: usize, half: u8| place & !stride | (usize::from(half) * stride);
        for (destination, &source) in sources.iter().enumerate() {
            let half = halves[source as usize];
            destinations[within(source as usize, half)] = within(destination, half) as u32;
        }
    }
    inward.extend(outward.into_iter().rev().flatten());
    inward
}

#[cfg(test)]
mod tests {
    #[test]
    fn any_number_of_values_takes_any_order() {
        let mut draws = fastrand::Rng::with_seed(1);
        for count in (0..70).chain([1000, 1025]).flat_map(|count| [count; 4]) {
            let mut destinations = Vec::from_iter(0..count as u32);
            draws.shuffle(&mut destinations);
            let settings = super::settings(destinations.clone());
            assert_eq!(settings.len(), super::switches(count).count());
            for ([lower, upper], _) in super::switches(count).zip(settings).filter(|(_, setting)| *setting == 1) {
                destinations.swap(lower, upper);
            }
            assert!(destinations.is_sorted(), "{count}");
        }
    }
}
