//! Parses a module's directives, functions and statements.

use crate::declaration::{self, MAX_NESTING};
use crate::entry::{Entry, Parameter};
use crate::error::{Invalid, Result};
use crate::lexer::{Token, Tokens};
use crate::lines::LineTable;
use crate::syntax::{Function, Operand, Space, Statement, Variable, Written};
use crate::types::Type;

/// Cooperative groups keep scratch space where this register points, so it is treated as an array.
/// They race on it and update it unwritten on purpose, so only its bounds can be checked.
pub const RESERVED_SHARED: &str = "%reserved_smem_offset_1";

/// How deep a function's `{ }` scopes may nest.
const MAX_SCOPES: u32 = 64;

#[derive(Default)]
pub struct Parsed {
    pub version: u32,
    pub target: String,
    pub sm: u32,
    pub address_bits: u32,
    pub entries: Vec<Entry>,
    pub functions: Vec<Function>,
    pub variables: Vec<Variable>,
    /// The positions in `variables` of those declared outside any function.
    pub top_level: Vec<usize>,
    pub lines: LineTable,
}

pub fn parse(text: &str) -> Result<Parsed> {
    let mut parser = Parser { tokens: Tokens::new(text)?, out: Parsed::default() };
    parser.header()?;
    while parser.tokens.next != Token::End {
        parser.item()?;
    }
    if text.contains(RESERVED_SHARED) {
        let declaration = format!(".shared .align 16 .b8 {RESERVED_SHARED}[512];");
        parser.out.top_level.push(parser.out.variables.len());
        parser.out.variables.extend(declaration::statement(&mut Tokens::new(&declaration)?)?);
    }
    Ok(parser.out)
}

struct Parser<'a> {
    tokens: Tokens<'a>,
    out: Parsed,
}

impl Parser<'_> {
    fn header(&mut self) -> Result<()> {
        self.directive("version")?;
        self.out.version =
            (10.0 * Type::F64.value(self.tokens.literal()?.bits(Type::F64))).round() as u32;
        self.directive("target")?;
        let line = self.tokens.line;
        let target = self.tokens.word()?;
        let digits = target.trim_matches(|c: char| !c.is_ascii_digit());
        self.out.sm = digits
            .parse()
            .map_err(|_| Invalid::at(line, format!("`{target}` is not an architecture")))?;
        self.out.target = target.to_owned();
        while self.tokens.eat(',')? {
            self.tokens.word()?;
        }
        Ok(())
    }

    fn directive(&mut self, name: &str) -> Result<()> {
        if self.tokens.next != Token::Directive(name) {
            return self.tokens.expected(&format!("`.{name}`"));
        }
        self.tokens.advance().map(drop)
    }

    fn item(&mut self) -> Result<()> {
        let start = self.tokens.position();
        while let Token::Directive("visible" | "extern" | "weak" | "common") = self.tokens.next {
            self.tokens.advance()?;
        }
        let Token::Directive(directive) = self.tokens.next else {
            return self.tokens.expected("a directive such as `.entry`");
        };
        if let Some(Space::Global | Space::Constant | Space::Shared) = Space::from_name(directive) {
            for variable in declaration::statement(&mut self.tokens)? {
                self.out.top_level.push(self.out.variables.len());
                self.out.variables.push(variable);
            }
            return Ok(());
        }
        let line = self.tokens.line;
        self.tokens.advance()?;
        match directive {
            "address_size" => self.out.address_bits = self.tokens.count()?,
            "entry" | "func" => self.function(directive == "entry", line, start)?,
            "file" => self.file()?,
            "section" => self.tokens.skip_past('}')?,
            "pragma" | "alias" => self.tokens.skip_past(';')?,
            _ => return Err(Invalid::at(line, format!("`.{directive}` does not belong here"))),
        }
        Ok(())
    }

    fn file(&mut self) -> Result<()> {
        let number = self.tokens.count()?;
        let Token::Text(path) = self.tokens.next else { return self.tokens.expected("a path") };
        self.tokens.advance()?;
        self.out.lines.add_file(number, path);
        while self.tokens.eat(',')? {
            self.tokens.literal()?;
        }
        Ok(())
    }

    fn function(&mut self, is_entry: bool, line: u32, start: usize) -> Result<()> {
        let results = declaration::parameters(&mut self.tokens)?;
        let name = self.tokens.word()?.to_owned();
        let parameters = declaration::parameters(&mut self.tokens)?;
        let describe = |p: &Variable| Parameter {
            name: p.name.clone(),
            ty: p.ty,
            bytes: p.bytes as usize,
            align: p.align as usize,
        };
        let mut entry = Entry {
            name: name.clone(),
            parameters: parameters.iter().map(describe).collect(),
            shared: Vec::new(),
            static_shared_bytes: 0,
            dynamic_shared_bytes: 0,
            max_threads: None,
            required_block: None,
            cluster: None,
            blocks_at_once: None,
            max_registers: None,
            syncs_grid: false,
            waits_for_prior_grid: false,
            lines: line..=line,
            span: start..start,
        };
        self.tuning(&mut entry)?;
        let body = if self.tokens.eat(';')? { None } else { Some(self.body(&mut entry)?) };
        if is_entry && body.is_some() {
            self.out.entries.push(entry);
        }
        self.out.functions.push(Function { name, parameters, results, body });
        Ok(())
    }

    /// The directives between a function's parameters and its body.
    fn tuning(&mut self, entry: &mut Entry) -> Result<()> {
        while let Token::Directive(directive) = self.tokens.next {
            match directive {
                "maxntid"
                | "reqntid"
                | "reqnctapercluster"
                | "minnctapersm"
                | "maxnctapersm"
                | "maxnreg"
                | "maxclusterrank"
                | "explicitcluster"
                | "noreturn"
                | "pragma"
                | "abi_preserve"
                | "abi_preserve_control" => self.tokens.advance()?,
                _ => return self.tokens.expected("`{`"),
            };
            let mut sides = [1; 3];
            for side in &mut sides {
                if let Token::Number(_) = self.tokens.next {
                    *side = self.tokens.count()?;
                    self.tokens.eat(',')?;
                }
            }
            match directive {
                "maxntid" => entry.max_threads = sides.into_iter().reduce(u32::saturating_mul),
                "reqntid" => entry.required_block = Some(sides),
                "reqnctapercluster" => entry.cluster = Some(sides),
                "minnctapersm" => entry.blocks_at_once = Some(sides[0]),
                "maxnreg" => entry.max_registers = Some(sides[0]),
                "pragma" => self.tokens.skip_past(';')?,
                _ => {}
            }
        }
        Ok(())
    }

    fn body(&mut self, entry: &mut Entry) -> Result<Vec<Statement>> {
        self.tokens.expect('{')?;
        self.out.lines.start_function();
        let mut body = Vec::new();
        let mut depth = 0;
        loop {
            let (line, position) = (self.tokens.line, self.tokens.position());
            if self.tokens.eat('{')? {
                depth += 1;
                if depth > MAX_SCOPES {
                    return Err(Invalid::at(line, format!("scopes nest over {MAX_SCOPES} deep")));
                }
                body.push(Statement::Open);
            } else if self.tokens.eat('}')? {
                if depth == 0 {
                    entry.lines = *entry.lines.start()..=line;
                    entry.span.end = position + 1;
                    return Ok(body);
                }
                depth -= 1;
                body.push(Statement::Close);
            } else {
                self.statement(&mut body, entry)?;
            }
        }
    }

    fn statement(&mut self, body: &mut Vec<Statement>, entry: &mut Entry) -> Result<()> {
        match self.tokens.next {
            Token::Directive("loc") => self.source_position()?,
            Token::Directive("pragma") => self.pragma(body, entry)?,
            Token::Mark(';') => self.tokens.skip_past(';')?,
            Token::Directive(_) => {
                for variable in declaration::statement(&mut self.tokens)? {
                    if let Space::Global | Space::Constant | Space::Shared = variable.space {
                        body.push(Statement::Static(self.out.variables.len()));
                        self.out.variables.push(variable);
                    } else {
                        body.push(Statement::Declare(variable));
                    }
                }
            }
            Token::Word(_) | Token::Mark('@') => body.push(self.instruction_or_label()?),
            _ => return self.tokens.expected("an instruction or `}`"),
        }
        Ok(())
    }

    /// Two are the kit's, for what PTX cannot say. To a GPU's driver those are comments.
    fn pragma(&mut self, body: &mut Vec<Statement>, entry: &mut Entry) -> Result<()> {
        self.tokens.advance()?;
        match self.tokens.next {
            Token::Text("stored once") => body.push(Statement::StoredOnce),
            Token::Text("needs dynamic shared bytes") => {
                self.tokens.advance()?;
                self.tokens.expect(',')?;
                entry.dynamic_shared_bytes = self.tokens.count()?;
            }
            _ => body.push(Statement::Pragma),
        }
        self.tokens.skip_past(';')
    }

    /// `.loc 2 10 5, function_name $L__info_string0, inlined_at 1 40 9`
    fn source_position(&mut self) -> Result<()> {
        let triple = |tokens: &mut Tokens| Ok([tokens.count()?, tokens.count()?, tokens.count()?]);
        self.tokens.advance()?;
        let position = triple(&mut self.tokens)?;
        let (mut function, mut inlined_at) = (("", 0), None);
        while self.tokens.eat(',')? {
            if self.tokens.word()? == "inlined_at" {
                inlined_at = Some(triple(&mut self.tokens)?);
            } else if let Token::Word(label) | Token::Directive(label) = self.tokens.advance()? {
                function = (label, self.tokens.offset()?);
            }
        }
        self.out.lines.add_position(position, function, inlined_at);
        Ok(())
    }

    fn instruction_or_label(&mut self) -> Result<Statement> {
        let tokens = &mut self.tokens;
        let line = tokens.line;
        let mut guard = None;
        if tokens.eat('@')? {
            let wanted = !tokens.eat('!')?;
            guard = Some((tokens.word()?.to_owned(), wanted));
        }
        let mut word = tokens.word()?.to_owned();
        if guard.is_none() && tokens.eat(':')? {
            match tokens.next {
                Token::Directive("branchtargets") => {
                    tokens.advance()?;
                    let labels = tokens.list(';', |tokens| tokens.word().map(str::to_owned))?;
                    return Ok(Statement::Targets(word, labels));
                }
                Token::Directive("callprototype" | "calltargets") => tokens.skip_past(';')?,
                _ => {}
            }
            self.out.lines.add_label(&word);
            return Ok(Statement::Label(word));
        }
        // Modifiers may stand apart from the opcode.
        while let Token::Directive(modifier) = tokens.next {
            word.extend([".", modifier]);
            tokens.advance()?;
        }
        // It could state no rounding until sm_20.
        if word == "mad.f32" && (10..20).contains(&self.out.sm) {
            word = "mad.rn.f32".to_owned();
        }
        let operands = tokens.list(';', |tokens| operand(tokens, 0))?;
        self.out.lines.add_instruction(line);
        if let (true, [Operand::Name(label, _)]) = (word.starts_with("bra"), &operands[..]) {
            self.out.lines.add_branch(label);
        }
        Ok(Statement::Instruction(Written { guard, opcode: word, operands, line }))
    }
}

fn operand(tokens: &mut Tokens, depth: u32) -> Result<Operand> {
    let inner = |tokens: &mut Tokens| operand(tokens, depth + 1);
    let first = match tokens.next {
        _ if depth > MAX_NESTING => return tokens.expected("an operand that nests less deeply"),
        Token::Mark(open @ ('[' | '{' | '(')) => {
            tokens.advance()?;
            match open {
                '[' => Operand::Address(tokens.list(']', inner)?),
                '{' => Operand::List(tokens.list('}', inner)?),
                _ => Operand::List(tokens.list(')', inner)?),
            }
        }
        Token::Mark('!') => {
            tokens.advance()?;
            Operand::Not(tokens.word()?.to_owned())
        }
        Token::Word(_) => {
            let name = tokens.word()?.to_owned();
            // tinygrad takes an array's address as `array[0]`.
            if tokens.eat('[')? {
                if tokens.count()? != 0 {
                    return tokens.expected("an offset in bytes, as in `array+8`");
                }
                tokens.expect(']')?;
            }
            Operand::Name(name, tokens.offset()?)
        }
        Token::Number(_) | Token::Mark('-') => Operand::Number(tokens.literal()?),
        _ => return tokens.expected("an operand"),
    };
    Ok(if tokens.eat('|')? { Operand::Pair(Box::new([first, inner(tokens)?])) } else { first })
}
