//! Prints an operation's results, in the forms that it asks for.

use warplab_runtime::raw::Launch;

use super::reply::Reply;
use super::{index, table};
use crate::array::Array;
use crate::ops::operation::Problem;
use crate::ops::shown::Shown;

pub fn print(problem: &Problem, results: &[Array], launches: &[Launch], reply: &mut Reply) {
    for shown in problem.operation.show(problem, results) {
        match shown {
            Shown::Table(name, array) => reply.paragraph(table::array(name, array)),
            Shown::Lines(count, line) => {
                let kept = table::elide(count, if count > 64 { 8 } else { 64 }).into_iter();
                let lines: Vec<_> = kept.map(|at| at.map_or("...".to_owned(), &line)).collect();
                reply.paragraph(lines.join("\n"));
            }
            Shown::Threads(count, record) => {
                index::print(count, &record, &problem.shape, launches.first(), reply)
            }
        }
    }
}
