All services: 全部服务
All environments: 全部环境
Service and environment: 服务与环境
Where it runs: 运行位置
"Showing:": 当前显示：
