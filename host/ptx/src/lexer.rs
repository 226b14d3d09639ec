//! Splits PTX into tokens, each with its line.

use logos::Logos;

use crate::error::{Invalid, Result};
use crate::syntax::Literal;
use crate::types::Type;

#[derive(Logos, Clone, Copy, Debug, PartialEq)]
#[logos(skip r"[ \t\r\n\f\u{feff}]+")]
#[logos(skip("//", skip_comment))]
#[logos(skip r"/\*[^*]*\*+([^/*][^*]*\*+)*/")]
pub enum Token<'a> {
    /// A name, a register, or an opcode with all its modifiers.
    #[regex(r"[a-zA-Z_$%][a-zA-Z0-9_$]*((\.|::)[a-zA-Z0-9_$]+)*")]
    Word(&'a str),
    /// Without its dot.
    #[regex(r"\.[a-zA-Z_][a-zA-Z0-9_]*", |lexer| &lexer.slice()[1..])]
    Directive(&'a str),
    #[regex(r"[0-9][0-9a-zA-Z]*", |lexer| number(lexer.slice()))]
    #[regex(r"[0-9]+(\.[0-9]*)?[eE][+-][0-9]+|[0-9]+\.[0-9]*([eE][0-9]+)?", |lexer| decimal(lexer.slice()))]
    Number(Literal),
    /// Without its quotes.
    #[regex(r#""[^"\n]*""#, |lexer| lexer.slice().trim_matches('"'))]
    Text(&'a str),
    #[regex(r"[-+*,;:(){}\[\]<>@!|=]", |lexer| lexer.slice().chars().next())]
    Mark(char),
    End,
}

/// What follows this is code for the simulator alone, which a GPU's driver takes for a comment.
const SIMULATOR_ONLY: &str = " simulator: ";

fn skip_comment<'a>(lexer: &mut logos::Lexer<'a, Token<'a>>) {
    let line = lexer.remainder().split('\n').next().unwrap_or_default();
    lexer.bump(if line.starts_with(SIMULATOR_ONLY) { SIMULATOR_ONLY.len() } else { line.len() });
}

fn number(text: &str) -> Option<Literal> {
    let digits = |text: &str, radix| u64::from_str_radix(text.trim_end_matches('U'), radix).ok();
    Some(match text.split_at_checked(2) {
        Some(("0x" | "0X", hex)) => Literal::Integer(digits(hex, 16)?),
        Some(("0b" | "0B", binary)) => Literal::Integer(digits(binary, 2)?),
        Some(("0f" | "0F", hex)) if hex.len() == 8 => Literal::Single(digits(hex, 16)? as u32),
        Some(("0d" | "0D", hex)) if hex.len() == 16 => Literal::Double(digits(hex, 16)?),
        _ if text.contains(['e', 'E']) => decimal(text)?,
        _ => Literal::Integer(digits(text, if text.starts_with('0') { 8 } else { 10 })?),
    })
}

fn decimal(text: &str) -> Option<Literal> {
    Some(Literal::Double(text.parse::<f64>().ok()?.to_bits()))
}

/// A cursor that looks one token ahead.
pub struct Tokens<'a> {
    lexer: logos::Lexer<'a, Token<'a>>,
    pub next: Token<'a>,
    /// The line of `next`.
    pub line: u32,
    /// The line of the token before it, where a missing semicolon belongs.
    last_line: u32,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Result<Self> {
        let mut tokens =
            Self { lexer: Token::lexer(text), next: Token::End, line: 1, last_line: 1 };
        tokens.advance()?;
        Ok(tokens)
    }

    pub fn advance(&mut self) -> Result<Token<'a>> {
        let from = self.lexer.span().end;
        let token = self.lexer.next().unwrap_or(Ok(Token::End));
        self.last_line = self.line;
        if token != Ok(Token::End) {
            let skipped = &self.lexer.source().as_bytes()[from..self.lexer.span().start];
            self.line += skipped.iter().filter(|&&byte| byte == b'\n').count() as u32;
        }
        let token =
            token.map_err(|()| Invalid::at(self.line, format!("{} is not PTX", self.quoted())))?;
        Ok(std::mem::replace(&mut self.next, token))
    }

    /// Where `next` starts in the text.
    pub fn position(&self) -> usize {
        self.lexer.span().start
    }

    fn quoted(&self) -> String {
        format!("`{}`", self.lexer.slice().escape_debug().take(60).collect::<String>())
    }

    pub fn expected<T>(&self, what: &str) -> Result<T> {
        let found =
            if self.next == Token::End { "the end of the file".into() } else { self.quoted() };
        let line = if what == "`;`" { self.last_line } else { self.line };
        Err(Invalid::at(line, format!("expected {what}, found {found}")))
    }

    /// Takes the next token if it is this mark.
    pub fn eat(&mut self, mark: char) -> Result<bool> {
        let found = self.next == Token::Mark(mark);
        if found {
            self.advance()?;
        }
        Ok(found)
    }

    pub fn expect(&mut self, mark: char) -> Result<()> {
        if self.eat(mark)? { Ok(()) } else { self.expected(&format!("`{mark}`")) }
    }

    pub fn word(&mut self) -> Result<&'a str> {
        let Token::Word(word) = self.next else { return self.expected("a name") };
        self.advance()?;
        Ok(word)
    }

    pub fn literal(&mut self) -> Result<Literal> {
        let negative = self.eat('-')?;
        let Token::Number(literal) = self.next else { return self.expected("a number") };
        self.advance()?;
        Ok(if negative { literal.negated() } else { literal })
    }

    pub fn count(&mut self) -> Result<u32> {
        let Token::Number(Literal::Integer(count @ ..=0xffff_ffff)) = self.next else {
            return self.expected("a whole number that fits in 32 bits");
        };
        self.advance()?;
        Ok(count as u32)
    }

    /// The `+8`, `+-8` or `+2*4` after a name, or 0.
    pub fn offset(&mut self) -> Result<u64> {
        let mut sum = 0u64;
        while self.eat('+')? || self.next == Token::Mark('-') {
            let mut term = self.literal()?.bits(Type::S64);
            while self.eat('*')? {
                term = term.wrapping_mul(self.literal()?.bits(Type::S64));
            }
            sum = sum.wrapping_add(term);
        }
        Ok(sum)
    }

    /// Items with commas between them, up to and including the closing mark.
    pub fn list<T>(
        &mut self,
        close: char,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close)? {
            if !items.is_empty() && !self.eat(',')? {
                return self.expected(&format!("`{close}`"));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub fn skip_past(&mut self, mark: char) -> Result<()> {
        while !self.eat(mark)? {
            if self.advance()? == Token::End {
                return self.expected(&format!("`{mark}`"));
            }
        }
        Ok(())
    }
}
