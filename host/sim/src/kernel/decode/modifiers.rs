//! The dotted parts of an opcode. Any that the decoder leaves untaken make it unsupported.

use crate::alu::Rounding;
use crate::error::{Error, Result};
use crate::kernel::instruction::{Ordering, Scope};
use warplab_ptx::Type;
use warplab_ptx::syntax::{Operand, Space};

pub struct Modifiers<'a> {
    pub name: &'a str,
    opcode: &'a str,
    line: u32,
    rest: Vec<&'a str>,
}

impl<'a> Modifiers<'a> {
    pub fn new(opcode: &'a str, line: u32) -> Self {
        let mut rest: Vec<&str> = opcode.split('.').collect();
        Self { name: rest.remove(0), opcode, line, rest }
    }

    /// Takes the first modifier that `meaning` knows.
    pub fn take_with<T>(&mut self, meaning: impl Fn(&'a str) -> Option<T>) -> Option<T> {
        let (at, found) =
            self.rest.iter().enumerate().find_map(|(at, m)| Some((at, meaning(m)?)))?;
        self.rest.remove(at);
        Some(found)
    }

    pub fn choose<T: Copy>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        self.take_with(|m| choices.iter().find(|(name, _)| *name == m).map(|&(_, value)| value))
    }

    pub fn require<T: Copy>(&mut self, choices: &[(&str, T)]) -> Result<T> {
        self.choose(choices).map_or_else(|| self.unsupported(), Ok)
    }

    pub fn take(&mut self, name: &str) -> bool {
        self.choose(&[(name, ())]).is_some()
    }

    /// Drops modifiers that make no difference to the simulator.
    pub fn ignore(&mut self, names: &[&str]) {
        self.rest.retain(|modifier| !names.contains(modifier));
    }

    pub fn ignore_cache_hints(&mut self) {
        self.rest.retain(|modifier| !modifier.starts_with("L1::") && !modifier.starts_with("L2::"));
        self.ignore(&["ca", "cg", "cs", "lu", "cv", "wb", "wt"]);
    }

    /// Whether it was written with this modifier, taken since or not.
    pub fn had(&self, modifier: &str) -> bool {
        self.opcode.split('.').any(|written| written == modifier)
    }

    pub fn ignore_rest(&mut self) {
        self.rest.clear();
    }

    pub fn ty(&mut self) -> Result<Type> {
        match self.take_with(Type::from_name) {
            Some(ty) => Ok(ty),
            None if self.opcode == self.name => {
                Err(Error::invalid(self.line, format!("`{}` needs a type", self.name)))
            }
            None => self.unsupported(),
        }
    }

    pub fn space(&mut self) -> Space {
        let named = self.take_with(|m| Space::from_name(m.split("::").next()?));
        named.unwrap_or(Space::Generic)
    }

    pub fn rounding(&mut self) -> Option<Rounding> {
        use Rounding::*;
        self.choose(&[
            ("rn", Nearest),
            ("rna", NearestAway),
            ("rz", TowardZero),
            ("rm", Down),
            ("rp", Up),
        ])
    }

    /// The scope, which is the device unless it is named, and what is said of acquiring and releasing.
    pub fn ordering(&mut self) -> Ordering {
        use Scope::{Block, Cluster, Device};
        let scopes = [
            ("cta", Block),
            ("cluster", Cluster),
            ("gl", Device),
            ("gpu", Device),
            ("sys", Device),
        ];
        let stated = self.choose(&[
            ("relaxed", (false, false)),
            ("acquire", (true, false)),
            ("release", (false, true)),
            ("acq_rel", (true, true)),
        ]);
        let (scope, (acquire, release)) = (self.choose(&scopes), stated.unwrap_or_default());
        Ordering { scope: scope.unwrap_or_default(), acquire, release, is_stated: stated.is_some() }
    }

    /// The first N operands, when at most `optional` others follow.
    pub fn operands<'o, const N: usize>(
        &self,
        operands: &'o [Operand],
        optional: usize,
    ) -> Result<&'o [Operand; N]> {
        operands
            .first_chunk()
            .filter(|_| operands.len() <= N + optional)
            .ok_or_else(|| self.miscounted(N, operands.len()))
    }

    pub fn miscounted(&self, wanted: usize, given: usize) -> Error {
        Error::invalid(self.line, format!("`{}` takes {wanted} operands, not {given}", self.opcode))
    }

    pub fn unsupported<T>(&self) -> Result<T> {
        Err(Error::unsupported(self.line, format!("`{}`", self.opcode)))
    }

    pub fn finish(&self) -> Result<()> {
        if self.rest.is_empty() { Ok(()) } else { self.unsupported() }
    }
}
