"Risk that the first candidate is wrong: {risk}": "首个候选工具选错的风险：{risk}"
"Widened": "已放宽"
