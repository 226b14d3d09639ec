//! ptxas can make a wild jump of a call through a pointer that is null on another path, as that of an
//! `Option<fn()>` is. So each such pointer has a zero added to it that ptxas cannot see through.

use super::instructions::replace;

pub fn obscure_targets(ptx: &str) -> String {
    replace(ptx, |lines| {
        let prototypes =
            lines.iter().enumerate().filter(|(_, line)| line.contains(".callprototype"));
        let changed = prototypes.filter_map(|(position, prototype)| {
            // The call follows, on one line or several, and the pointer is its first register.
            let mut words =
                lines[position + 1..].iter().flat_map(|line| line.split([',', ' ', '\t']));
            let target = words.find(|word| word.starts_with('%'))?;
            // A grid is shorter than 2³¹.
            let zero = ".reg .b32 zero; mov.u32 zero, %nctaid.x; shr.u32 zero, zero, 31;";
            let added = format!("\t{{ {zero} mad.wide.u32 {target}, zero, 1, {target}; }}");
            Some((position, format!("{added}\n{prototype}")))
        });
        changed.collect()
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_pointer_is_found_however_the_call_is_laid_out() {
        for call in ["\tcall %rd7, (param0), p;", "\tcall (retval0), \n\t%rd7, \n\t(\n\t), p;"] {
            let ptx = super::obscure_targets(&format!("\tp : .callprototype ()_ ();\n{call}"));
            assert!(ptx.contains("mad.wide.u32 %rd7, zero, 1, %rd7; }\n\tp : .callprototype"));
        }
    }
}
