from metacost_nb.rules.rule_list import deciding_rule as deciding_rule
