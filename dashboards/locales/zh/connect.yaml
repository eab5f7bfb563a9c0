An exporter's address alone gives no spans. If your agent is not traced yet, open its framework.: 只设置导出地址不会产生 span。如果智能体尚未接入链路追踪，请展开它所用的框架。
Install: 安装
Save as {file} beside the agent: 保存为 {file}，与智能体放在同一目录
Add to the agent: 添加到智能体代码中
Then start the agent with these settings.: 然后用以下设置启动智能体。
