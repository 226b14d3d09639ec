//! Texture and surface instructions, on objects.

use warplab_ptx::Type;
use warplab_ptx::syntax::Operand;

use super::Decoder;
use super::modifiers::Modifiers;
use crate::error::Result;
use crate::kernel::instruction::{Boundary, Geometry, ImageOp, Op};
use crate::report::Action;

impl Decoder<'_> {
    pub(super) fn image(&mut self, m: &mut Modifiers, operands: &[Operand]) -> Result<()> {
        let shape = |axes, is_layered, is_cube| Geometry { axes, is_layered, is_cube };
        let geometry = m.require(&[
            ("1d", shape(1, false, false)),
            ("2d", shape(2, false, false)),
            ("3d", shape(3, false, false)),
            ("a1d", shape(1, true, false)),
            ("a2d", shape(2, true, false)),
            ("cube", shape(3, false, true)),
            ("acube", shape(3, true, true)),
        ])?;
        // With no mipmaps, a level or the gradients choose nothing.
        let ignored = m.choose(&[("base", 0), ("level", 1), ("grad", 2)]).unwrap_or(0);
        let count = m.choose(&[("v2", 2), ("v4", 4)]).unwrap_or(1);
        let (op, coordinate, element) = if m.name.starts_with("su") {
            m.require(&[("b", ())])?;
            m.ignore_cache_hints();
            let boundary = m.require(&[
                ("trap", Boundary::Trap),
                ("clamp", Boundary::Clamp),
                ("zero", Boundary::Zero),
            ])?;
            let (action, ty) =
                (if m.name == "suld" { Action::Read } else { Action::Write }, m.ty()?);
            (ImageOp::Surface { action, ty, count, boundary }, Type::S32, ty)
        } else {
            let gathered = m.choose(&[("r", 0), ("g", 1), ("b", 2), ("a", 3)]);
            match (m.ty()?, m.ty()?) {
                (ty, _) if ty.bytes() != 4 || count != 4 => return m.unsupported(),
                (ty, Type::F32) => (ImageOp::Sample { gathered }, Type::F32, ty),
                (ty, _) => (ImageOp::Fetch, Type::S32, ty),
            }
        };
        let (values, place) = match (m.name, &operands[..operands.len().saturating_sub(ignored)]) {
            ("sust", [place, values]) | ("tex" | "tld4" | "suld", [values, place]) => {
                (values, place)
            }
            _ => return m.unsupported(),
        };
        let (Operand::Address(inside), false) = (place, matches!(values, Operand::Pair(_))) else {
            return m.unsupported();
        };
        let [object, coordinates] = &inside[..] else { return m.unsupported() };
        let (mut inputs, mut coordinates) =
            (vec![self.input(object, Type::U64)?], super::operands::parts(coordinates).iter());
        let layer = geometry.is_layered.then(|| coordinates.next()).flatten();
        inputs.push(self.input_or(layer, 0)?);
        for axis in 0..3 {
            inputs.push(match coordinates.next() {
                _ if axis >= geometry.axes => self.constant(0),
                Some(operand) => self.input(operand, coordinate)?,
                None => return self.invalid("this image needs more coordinates"),
            });
        }
        let mut outputs = Vec::new();
        match m.name {
            "sust" => inputs.extend(self.inputs(values, element)?),
            _ => outputs = self.outputs(values)?,
        }
        if outputs.len() + inputs.len() != ImageOp::FIRST_VALUE + count {
            return self.invalid(format!("this access moves {count} values at a time"));
        }
        let without_objects = m.unsupported::<()>().expect_err("it always fails");
        self.emit(Op::Image(op, geometry, without_objects.into()), &outputs, &inputs);
        Ok(())
    }
}
