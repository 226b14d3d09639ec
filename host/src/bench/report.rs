//! The rows of a whole run, and what became of the cases that have none.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Case, Failed, MAIN_LIST, Row};
use crate::error::{Error, Result};
use crate::units::shape_text;

#[derive(Default)]
pub struct Report {
    /// By [`Case::list`].
    pub lists: BTreeMap<&'static str, Vec<Row>>,
    /// A wrong result, or a call that the driver refused.
    pub failed: Vec<String>,
    /// Cases that this machine has no room or no means for.
    pub skipped: Vec<String>,
}

/// The peer's time over ours, across one set of shapes in one type.
#[derive(Serialize, Debug, PartialEq)]
pub struct Summary {
    pub set: &'static str,
    #[serde(rename = "type")]
    pub element: String,
    pub shapes: usize,
    pub geometric_mean: f64,
    pub least: f64,
    pub most: f64,
}

impl Report {
    /// One case's error costs only its own row. If every case has one, the first is returned.
    pub fn gather(
        cases: &[Case],
        mut measure: impl FnMut(&Case) -> Result<std::result::Result<Row, Failed>>,
    ) -> Result<Self> {
        let (mut report, mut errors) = (Self::default(), Vec::new());
        report.lists.insert(MAIN_LIST, Vec::new());
        for case in cases {
            let name =
                format!("{} in {} at {}", case.kernel.name, case.element, shape_text(&case.shape));
            match measure(case) {
                Ok(Ok(row)) => report.lists.entry(case.list).or_default().push(row),
                Ok(Err(Failed(why))) => report.failed.push(format!("{name}: {why}")),
                Err(error) => {
                    let is_a_limit = matches!(
                        error,
                        Error::Invalid(_) | Error::Unsupported(_) | Error::OutOfMemory(_)
                    );
                    let list = if is_a_limit { &mut report.skipped } else { &mut report.failed };
                    list.push(format!("{name}: {error}"));
                    errors.push(error);
                }
            }
        }
        if !errors.is_empty() && errors.len() == cases.len() {
            Err(errors.remove(0))
        } else {
            Ok(report)
        }
    }

    pub fn summaries(&self) -> Vec<Summary> {
        let mut ratios = BTreeMap::<_, Vec<f64>>::new();
        for (row, set) in self.lists[MAIN_LIST].iter().filter_map(|row| Some((row, row.set?))) {
            ratios.entry((&row.element, set)).or_default().push(row.peer_seconds / row.seconds);
        }
        let summarise = |((element, set), ratios): ((&String, _), Vec<f64>)| Summary {
            set,
            element: element.clone(),
            shapes: ratios.len(),
            geometric_mean: (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>()
                / ratios.len() as f64)
                .exp(),
            least: ratios.iter().copied().fold(f64::INFINITY, f64::min),
            most: ratios.iter().copied().fold(0.0, f64::max),
        };
        ratios.into_iter().map(summarise).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bench::cases_at;
    use crate::ops::matmul::FASTEST;
    use crate::scalar::Element;

    fn row(peer_seconds: f64) -> Row {
        Row { set: Some("drawn"), seconds: 1.0, peer_seconds, ..Row::default() }
    }

    #[test]
    fn an_error_costs_one_row_and_not_the_others() {
        let cases = cases_at(&FASTEST, &[8; 3]);
        let report = Report::gather(&cases, |case| match (case.element, case.list) {
            (Element::F32, "rows") => Err(Error::Invalid("no room".into())),
            (Element::Bf16, _) => Err(Error::Driver { action: "launch", cause: "lost".into() }),
            _ => Ok(Ok(row(1.0))),
        });
        let Report { lists, failed, skipped } = report.unwrap();
        assert_eq!([lists["rows"].len(), lists["tf32_rows"].len()], [1, 1]);
        assert_eq!(skipped, ["matmul in f32 at 8x8x8: no room"]);
        assert_eq!(failed, ["matmul in bf16 at 8x8x8: the CUDA driver failed to launch: lost"]);

        let nothing = Report::gather(&cases, |_| Err(Error::Unsupported("too old".into())));
        assert!(matches!(nothing, Err(Error::Unsupported(_))));
    }

    #[test]
    fn a_set_is_summed_up_by_its_geometric_mean_and_its_range() {
        let rows = vec![row(0.5), row(8.0), Row { set: None, ..row(100.0) }];
        let report = Report { lists: [("rows", rows)].into(), ..Report::default() };
        let [Summary { shapes, geometric_mean, least, most, .. }] = report.summaries()[..] else {
            panic!("there is one set");
        };
        assert_eq!((shapes, least, most), (2, 0.5, 8.0));
        assert!((geometric_mean - 2.0).abs() < 1e-12);
    }
}
