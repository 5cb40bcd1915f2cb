//! One function, as circuits of several depths.

use std::sync::OnceLock;

use super::{Builder, Circuit, Wire};

/// From the shallowest circuit to the one that sends least.
const FAN_INS: [usize; 4] = [7, 4, 3, 2];

type Definition = dyn Fn(&mut Builder) -> Vec<Wire> + Send + Sync;

/// Builds each circuit when it is first wanted. All give the same outputs.
pub struct Variants {
    definition: Box<Definition>,
    built: [OnceLock<Circuit>; FAN_INS.len()],
}

impl Variants {
    /// The `definition` declares the inputs, and gives the outputs.
    pub fn new(definition: impl Fn(&mut Builder) -> Vec<Wire> + Send + Sync + 'static) -> Self {
        Self { definition: Box::new(definition), built: Default::default() }
    }

    fn variant(&self, place: usize) -> &Circuit {
        self.built[place].get_or_init(|| {
            let mut builder = Builder::new(FAN_INS[place]);
            let outputs = (self.definition)(&mut builder);
            builder.finish(outputs)
        })
    }

    /// The one that a long link carries soonest, for about so many `lanes`.
    pub fn for_lanes(&self, lanes: usize) -> &Circuit {
        let cost = |circuit: &Circuit| circuit.cost().lanes(lanes as f64);
        let mut best = self.variant(0);
        for place in 1..FAN_INS.len() {
            if cost(best).is_light() {
                break;
            }
            if cost(self.variant(place)).weight() < cost(best).weight() {
                best = self.variant(place);
            }
        }
        best
    }
}
