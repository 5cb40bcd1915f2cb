//! Drawing a circuit and its dual for Graphviz.

use base::node::NodeId;

use super::{Circuit, CircuitError, Op, Placement};

/// A user's name, as text inside a quoted label.
fn quoted(name: &str) -> String {
    let escape = |letter: char| match letter {
        '"' | '\\' => format!("\\{letter}"),
        '&' => "&amp;".into(),
        _ if letter.is_control() => " ".into(),
        _ => letter.into(),
    };
    name.chars().map(escape).collect()
}

/// The coordinator, as a placement numbers it.
const COORDINATOR: usize = 0;

/// Pale hues a golden angle apart, so that neighbouring nodes differ most.
fn colour(node: usize) -> String {
    format!("{:.3} 0.3 1.0", (0.12 + 0.382 * node as f64).fract())
}

impl Placement {
    /// The circuit beside its dual, in Graphviz's DOT language. Colours are nodes; a dashed wire crosses between two.
    pub fn dot(&self, circuit: &Circuit) -> Result<String, CircuitError> {
        self.check(circuit)?;
        let mut lines = vec!["digraph circuit {".to_owned(), "  node [style=filled, fontname=sans];".to_owned()];
        self.draw(circuit, false, &mut lines);
        self.draw(circuit, true, &mut lines);
        lines.push("  subgraph cluster_nodes {\n    label=\"nodes\";".into());
        for node in self.nodes().iter().copied().chain([COORDINATOR]).collect::<std::collections::BTreeSet<_>>() {
            lines.push(format!(
                "    n{node} [label=\"{}\", shape=note, fillcolor=\"{}\"];",
                Self::name(NodeId::at(node)),
                colour(node)
            ));
        }
        Ok(lines.join("\n") + "\n  }\n}\n")
    }

    fn draw(&self, circuit: &Circuit, dual: bool, lines: &mut Vec<String>) {
        let (title, star, end) = if dual { ("dual", "*", "seed") } else { ("circuit", "", "output") };
        let vertex = |id: &str, label: String, shape: &str, node: usize| {
            format!("    {id} [label=\"{label}\", shape={shape}, fillcolor=\"{}\"];", colour(node))
        };
        let id = |wire: super::Wire| format!("{title}{}", wire.0);
        lines.push(format!("  subgraph cluster_{title} {{\n    label=\"{title}\";"));
        for wire in circuit.wires() {
            let (name, op) = (quoted(circuit.name(wire)), circuit.op(wire).map(Op::name));
            let label = format!("{name}{star}\\n{}{star} {}", op.unwrap_or("input"), circuit.shape(wire));
            lines.push(vertex(&id(wire), label, if op.is_some() { "box" } else { "ellipse" }, self.nodes()[wire.0]));
        }
        for port in circuit.ports() {
            let (source, consumer) = (circuit.source(port), circuit.consumer(port));
            let mut ends = [id(source), consumer.map_or_else(|| format!("{end}{}", port.0), id)];
            if consumer.is_none() {
                lines.push(vertex(&ends[1], end.into(), "ellipse", COORDINATOR));
            }
            if dual {
                ends.reverse();
            }
            let crosses = self.nodes()[source.0] != consumer.map_or(COORDINATOR, |consumer| self.nodes()[consumer.0]);
            lines.push(format!("    {} -> {}{};", ends[0], ends[1], if crosses { " [style=dashed]" } else { "" }));
        }
        lines.push("  }".into());
    }
}
