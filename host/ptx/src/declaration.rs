//! Parses the declarations of variables, registers and parameters.

use crate::error::{Invalid, Result};
use crate::lexer::{Token, Tokens};
use crate::syntax::{Initial, Literal, Space, Variable};
use crate::types::Type;

/// How deep braces may nest in an operand or an initial value.
pub const MAX_NESTING: u32 = 16;

/// `.reg .b32 a, b;`
pub fn statement(tokens: &mut Tokens) -> Result<Vec<Variable>> {
    let element = element(tokens)?;
    tokens.list(';', |tokens| named(tokens, element.clone()))
}

/// `(.param .u64 a, .param .u32 n)`, if it is there.
pub fn parameters(tokens: &mut Tokens) -> Result<Vec<Variable>> {
    if !tokens.eat('(')? {
        return Ok(Vec::new());
    }
    tokens.list(')', |tokens| {
        let element = element(tokens)?;
        named(tokens, element)
    })
}

/// The directives before the name, which describe one element.
fn element(tokens: &mut Tokens) -> Result<Variable> {
    let line = tokens.line;
    let (mut space, mut ty, mut align, mut lanes, mut pointer) = (None, None, None, 1, false);
    while let Token::Directive(directive) = tokens.next {
        tokens.advance()?;
        match directive {
            // After `.ptr`, the space and the alignment are those of what it points to.
            "ptr" => pointer = true,
            "align" if pointer => _ = tokens.count()?,
            "align" => align = Some(u64::from(tokens.count()?)),
            "v2" => lanes = 2,
            "v4" => lanes = 4,
            "attribute" => tokens.skip_past(')')?,
            "texref" | "samplerref" | "surfref" => ty = Some(Type::B64),
            // Only instructions that the simulator lacks can use the upper half.
            "b128" => (ty, lanes) = (Some(Type::B64), 2),
            _ => match (Space::from_name(directive), Type::from_name(directive)) {
                (Some(named), _) => space = space.or(Some(named)),
                (_, Some(named)) => ty = Some(named),
                _ => return Err(Invalid::at(line, format!("`.{directive}` is not a type"))),
            },
        }
    }
    let (Some(space), Some(ty)) = (space, ty) else {
        return tokens.expected("a state space and a type");
    };
    let bytes = ty.bytes() as u64 * lanes;
    let align = align.unwrap_or(bytes);
    if !align.is_power_of_two() {
        return Err(Invalid::at(line, format!("the alignment {align} is not a power of two")));
    }
    let (name, initial) = Default::default();
    Ok(Variable { name, space, ty, align, bytes, numbered: None, initial, line })
}

fn named(tokens: &mut Tokens, mut variable: Variable) -> Result<Variable> {
    variable.name = tokens.word()?.to_owned();
    if tokens.eat('<')? {
        variable.numbered = Some(tokens.count()?);
        tokens.expect('>')?;
    }
    while tokens.eat('[')? {
        let side = if tokens.next == Token::Mark(']') { 0 } else { tokens.count()? };
        // Far past any limit, and far from overflowing when sizes are added up.
        variable.bytes = variable.bytes.saturating_mul(side.into()).min(1 << 36);
        tokens.expect(']')?;
    }
    if tokens.eat('=')? {
        initial_value(tokens, &mut variable.initial, 0)?;
        let given = (variable.initial.len() * variable.ty.bytes()) as u64;
        if variable.bytes == 0 {
            variable.bytes = given;
        } else if given > variable.bytes {
            let cause = format!("`{}` has more values than elements", variable.name);
            return Err(Invalid::at(variable.line, cause));
        }
    }
    Ok(variable)
}

fn initial_value(tokens: &mut Tokens, values: &mut Vec<Initial>, depth: u32) -> Result<()> {
    if depth < MAX_NESTING && tokens.eat('{')? {
        tokens.list('}', |tokens| initial_value(tokens, values, depth + 1))?;
    } else if let Token::Word(_) = tokens.next {
        values.push(address(tokens, 0)?);
    } else {
        let literal = tokens.literal()?;
        match literal {
            // `0xff00(table)` is the second byte of the table's address.
            Literal::Integer(mask @ 1..) if tokens.eat('(')? => {
                values.push(address(tokens, mask.trailing_zeros())?);
                tokens.expect(')')?;
            }
            _ => values.push(Initial::Number(literal)),
        }
    }
    Ok(())
}

/// `table+8` or `generic(table)+8`. They are the same number in the simulator.
fn address(tokens: &mut Tokens, shift: u32) -> Result<Initial> {
    let mut symbol = tokens.word()?;
    if symbol == "generic" && tokens.eat('(')? {
        symbol = tokens.word()?;
        tokens.expect(')')?;
    }
    Ok(Initial::Address { symbol: symbol.to_owned(), offset: tokens.offset()?, shift })
}
