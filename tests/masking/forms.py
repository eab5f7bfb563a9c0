"""Forms of secret, and ordinary texts that look like them. In a form, § stands for the secret and ¶ for a new line."""

import random
import string

_random = random.Random(7)
ALPHANUMERIC, HEX = string.ascii_letters + string.digits, "0123456789abcdef"


def drawn(size, alphabet=ALPHANUMERIC):
    return "".join(_random.choices(alphabet, k=size))


def _lines(text):
    return [line.replace("¶", "\n") for line in text.strip().split("\n")]


PASSWORDS = ["hunter22", "Tr0ub4dor&3", "S3cure!Pass#9", "Winter2026", drawn(18)]
PASSWORD_FORMS = _lines(r"""
export PGPASSWORD=§
MYSQL_ROOT_PASSWORD="§"
SMTP_PASS=§
password_confirmation: §
spring.datasource.password=§
[db]¶user     = app¶password   = §¶port = 5432
db:¶  password: §  # rotate soon
db:¶  password: >-¶    §¶  port: 1
env:¶- name: DB_PASSWORD¶  value: §¶- name: PORT
env:¶  - name: DB_PASSWORD¶    value: "§"
{"Name": "DB_PASSWORD", "Value": "§"}
got [{'Name': 'DB_PASSWORD', 'Type': 'SecureString', 'Value': '§'}]
{"ParameterKey": "DBPassword", "ParameterValue": "§"}
--parameters ParameterKey=DBPassword,ParameterValue=§
aws ssm put-parameter --name /prod/db/password --value "§" --type SecureString
{"SecretString": "{\"username\":\"app\",\"password\":\"§\"}"}
{"user": "ann", "pass": "§"}
{"newPassword": "§"}
password := "§"
var dbPassword string = "§"
const password: string = '§';
password: Optional[str] = "§"
password = SecretStr("§")
'password' => '§',
:password => "§"
$db_pass = '§';
define('DB_PASSWORD', '§');
#define WIFI_PASSWORD "§"
char password[] = "§";
os.environ["DB_PASSWORD"] = "§"
os.getenv("DB_PASSWORD", "§")
const pw = process.env.DB_PASSWORD || "§";
POSTGRES_PASSWORD: ${DB_PASSWORD:-§}
dataSource.setPassword("§");
props.put("password", "§");
requests.get(url, auth=("ann", "§"))
HTTPBasicAuth('ann', '§')
smtp.login("ann@example.com", "§")
DriverManager.getConnection(url, "app", "§");
variable "db_password" {¶  type = string¶  default = "§"¶}
CREATE ROLE app WITH LOGIN PASSWORD '§';
ALTER USER 'app'@'%' IDENTIFIED BY '§';
CREATE USER a IDENTIFIED WITH mysql_native_password BY '§'
CREATE LOGIN a WITH PASSWORD = '§';
ENV DB_PASSWORD §
ARG DB_PASSWORD=§
Server=db;User Id=sa;Password=§;Encrypt=true
host=db user=app password=§ dbname=shop
jdbc:postgresql://db/shop?user=app&password=§&ssl=true
amqp://app:§@mq:5672/
postgres://app:a/§@db/shop
app:§@tcp(db:3306)/shop
sqlplus scott/§@orcl
db.example.com:5432:shop:app:§
mysql -u root -p§ shop
mysqldump -h db -uroot -p'§' shop
["mysql", "-u", "root", "-p§"]
{"command": ["sshpass", "-p", "§", "ssh", "host"]}
docker login -u ann -p § registry.example.com
echo "§" | docker login -u ann --password-stdin
echo 'ann:§' | chpasswd
redis-cli -h cache -a § ping
mongosh "mongodb://db" -u app -p §
sqlcmd -S db -U sa -P '§'
ldapsearch -x -D cn=admin -w §
curl -X POST https://example.com -u 'ann:§'
smbclient //host/share -U ann%§
openssl pkcs12 -export -passout pass:§
keytool -list -storepass §
htpasswd -bc .htpasswd ann §
unzip -P § a.zip
wget --http-password=§ example.com
kubectl create secret generic db --from-literal=password=§
ConvertTo-SecureString "§" -AsPlainText -Force
requirepass §
subprocess.run(['psql', '--password', '§'])
- value: §¶  name: DB_PASSWORD
curl -b 'a=b' 'https://example.com/?a=1&b=2' \¶  --user ann:§
machine example.com login ann password §
machine example.com¶  login ann¶  password §
<password>§</password>
<wsse:Password Type="PasswordText">§</wsse:Password>
<add key="SmtpPassword" value="§" />
<property name="connection.password">§</property>
<name>db.password</name>¶<value>§</value>
<key>Password</key>¶<string>§</string>
<input type="password" name="login" value="§">
**Password:** §
- **Password**: `§`
| Password | § |
The password for the admin account is §.
I changed my password to § yesterday
Log in with username ann and password §
Your temporary password is: §
数据库密码：§，请保存
{"selector": "#password", "text": "§"}
{"element": "Password field", "ref": "e12", "text": "§"}
{"action": "fill", "selector": "input[type='password']", "value": "§"}
await page.fill('#password', '§')
page.getByLabel('Password').fill('§')
driver.find_element(By.ID, "password").send_keys("§")
Type "§" into the password field
$ printenv DB_PASSWORD¶§
Your one-time password is¶¶    §¶¶It expires in 10 minutes.
- textbox "Password" [ref=e5]: §¶- button "Sign in"
Agent: What is the password?¶Customer: it's §
Assistant: Which password should I use?¶User: §
child.expect('Password:')¶child.sendline('§')
A temporary password is generated for root@localhost: §
I tried § as the password
Default login: admin / §
| Host | Login | Password |¶|---|---|---|¶| nas | admin | § |
login,password,role¶ann,other99x,dev¶bob,§,admin
USER   PASSWORD   ROLE¶ann    §   admin
INSERT INTO users (name, password) VALUES ('ann', '§');
new mysqli("localhost", "shop_user", "§", "shop");
ssh.connect('10.0.0.4', 22, 'deploy', '§')
ds.getConnection("app", "§");
twine upload -u ann -p § dist/*
net use Z: /user:ann §
echo "§" > /run/secrets/db_password
Mot de passe : §
Пароль: §
""")

KEYS = [drawn(32, HEX), drawn(40), drawn(20) + "/" + drawn(10) + "+" + drawn(11) + "="]
KEY_FORMS = _lines(r"""
aws_secret_access_key = §
aws configure set aws_secret_access_key §
SECRET_KEY_BASE=§
hmacKey := []byte("§")
API_KEY_PROD=§
AZURE_OPENAI_KEY=§
RCA_ADMIN_TOKENS=first,§
STRIPE_KEY_EU: §
GITHUB_PAT=§
//registry.example.com/:_authToken=§
{"api_keys": ["§"]}
api_keys = ["a1b2c3d4e5f6", "§"]
api_keys:¶  - a1b2c3d4e5f6¶  - §
{"secrets": {"billing": "§"}}
{"SecretString": "§"}
{"auths": {"example.com": {"auth": "§"}}}
{"openaiKey": "§"}
{"cookies": [{"name": "sid", "value": "§"}]}
client-key-data: §
api_keys:¶  maps: a1b2c3d4e5f6¶  billing: §
token: §
token: str = "§"
let api_key: &str = "§";
client = Client(api_key="§")
headers["X-Auth-Token"] = "§"
req.Header.Set("X-Api-Key", "§")
cut: {\"clientSecret\": \"§
DefaultEndpointsProtocol=https;AccountName=a;AccountKey=§;EndpointSuffix=core.windows.net
https://a.example.com/b?sv=2024&sig=§
https://example.com/callback?code=§&state=1
grant_type=refresh_token&refresh_token=§&client_id=app
Authorization: Token §
curl -H "PRIVATE-TOKEN: §" example.com
Ocp-Apim-Subscription-Key: §
Set-Cookie: sid=§; Path=/; HttpOnly
curl -b "sid=§" example.com
kubectl --token § get pods
gh secret set DEPLOY_TOKEN --body "§"
Here is my API key: §
Secret Access Key: §
Use the token § to sign in
The API key for staging is §
`API_KEY`: `§`
-----BEGIN PGP PRIVATE KEY BLOCK-----¶¶§¶=abcd¶-----END PGP PRIVATE KEY BLOCK-----
-----BEGIN RSA PRIVATE KEY-----¶Proc-Type: 4,ENCRYPTED¶DEK-Info: AES-128-CBC,00¶¶§¶-----END RSA PRIVATE KEY-----
PuTTY-User-Key-File-3: ssh-rsa¶Private-Lines: 1¶§¶Private-MAC: 00
$ gh auth token¶§
Client secret¶¶§
I rotated the secret, the new one is §
name;token;scope¶ci;§;read
{"username": "ann", "key": "§"}
routing_key: §
Recovery key: §
cargo login §
AzureKeyCredential("§")
""")

_PREFIXES = """
sk-ant-api03- sk-or-v1- sk_live_ whsec_ gsk_ hf_ r8_ xai- pplx- nvapi- tvly- github_pat_ ghs_ glpat- glrt-
xoxb- xapp-1- AIza GOCSPX- ya29. hvs. dop_v1_ shpat_ lin_api_ lsv2_pt_ pcsk_ dckr_pat_ sntrys_ pypi- npm_ ntn_
ATATT3 PMAK- glsa_ sb_secret_ tskey-auth- dp.pt.
"""
SHAPED = [
    *(prefix + drawn(40) for prefix in _PREFIXES.split()),
    "$2b$12$" + drawn(53),
    "$6$" + drawn(16) + "$" + drawn(86),
    "dapi" + drawn(32, HEX),
    "SG." + drawn(22) + "." + drawn(43),
    "123456789:AA" + drawn(33),
]

SECRETS = [
    *((form, secret) for form in PASSWORD_FORMS for secret in PASSWORDS),
    *((form, secret) for form in KEY_FORMS for secret in KEYS),
    *(("the call was made with § today", key) for key in SHAPED),
]

LOOK_ALIKES = _lines(r"""
Payment authorization: card_declined
{"authorization": "insufficient_funds"}
Authorization: Bearer <token>
Authorization: Bearer $TOKEN
{"Authorization": "Bearer ${API_TOKEN}"}
headers = {"Authorization": f"Bearer {token}"}
Authorization failed: 403 Forbidden
WWW-Authenticate: Bearer realm="api", error="invalid_token"
Bearer authentication is required
Basic authentication is not supported
Failed to read secret: ResourceNotFoundException
Error: secret "db-credentials-2" not found
token: expired
password: required
Invalid API key: please check your settings
password authentication failed for user "app"
Access denied for user 'app'@'10.0.0.1' (using password: YES)
Your password was changed on 2026-01-05
The password must be 8-64 characters long
Password reset link sent to the user
ValidationError: {"password": "is too short"}
{"errors": {"password": ["can't be blank", "must contain 1 digit"]}}
{"password": "Password must be at least 8 characters"}
{"password": "密码不能为空"}
PWD=/srv/app
OLDPWD=/home/ann/Projects/MyApp2
{"pwd": "/work/a1b2"}
GOOGLE_APPLICATION_CREDENTIALS=/etc/gcp/key.json
POSTGRES_PASSWORD_FILE=/run/secrets/db
private_key: ~/.ssh/id_ed25519
cat /etc/passwd | grep root
https://jira.example.com/browse?key=PROJ-123
https://example.com/o?key=reports/2026/q1.csv
https://example.com:8443/users/@ann?mail=a@example.com
postgres://app:${DB_PASSWORD}@db/shop
postgres://user:password@localhost/db
DB_PASSWORD=${DB_PASSWORD}
DB_PASSWORD=$(cat /run/secrets/db)
password: "{{ vault_db_password }}"
token: ${{ secrets.GITHUB_TOKEN }}
password: !Ref DbPassword
API_KEY=<your-api-key>
API_KEY=your_api_key_here
OPENAI_API_KEY=sk-xxxxxxxxxxxxxxxxxxxxxxxx
OPENAI_API_KEY=sk-...
{"password": "********"}
{"api_key": "[REDACTED]"}
DB_PASSWORD=¶DB_HOST=db1.example.com
connect(user=user, password=password)
connect(password=db_password, port=5432)
self.api_key = api_key
password = os.environ["DB_PASSWORD"]
api_key = os.getenv("API_KEY")
const token = await getToken();
apiKey: process.env.OPENAI_API_KEY,
password = var.db_password
password = input("Password: ")
url = "https://a/?password=" + pw + "&x=1"
def login(user: str, password: str) -> bool:
password: str | None = None
interface Login { password: string; token?: string }
if password == confirmation:
Password string `json:"password"`
password = models.CharField(max_length=128)
data.get("password", "")
fields = ["username", "password", "email"]
SELECT id, password FROM users WHERE password = ?
UPDATE users SET password = $1 WHERE id = $2
password VARCHAR(255) NOT NULL,
- name: DB_PASSWORD¶  valueFrom:¶    secretKeyRef:¶      name: db¶      key: password
secretName: tls-cert-2026
{"Name": "LOG_LEVEL", "Value": "debug1234x"}
{"selector": "#username", "text": "ann1990x"}
{"selector": "#password", "action": "click"}
mysql -u root -p shop
mysql -h db -P3306 shop
docker run -p 8080:80 -u 1000:1000 nginx
ssh -p 2222 host && mkdir -p /tmp/a
docker login --password-stdin -u ann
  --password PASSWORD  the password to use
  --token-file /var/run/token
{"max_tokens": 4096, "prompt_tokens": 12345678, "token_type": "Bearer"}
MAX_TOKENS=4096
{"nextPageToken": "CiAKGjBpNDd2Nmp2Zml2cXRwYjBpOXA"}
{"NextContinuationToken": "1ueGcxLPRx1Tr/XYExHnhbYLgveDs2J/wm36Hy4vbOwM="}
https://example.com/list?page_token=CiAKGjBpNDd2Nmp2Zml2cXRw
{"idempotency_key": "5f0c7b1e-8a44-4d0b-9a55-0c2f1d7e6b3a"}
{"cache_key": "9b74c9897bac770ffc029102a200c5de"}
{"Key": "uploads/2026/01/IMG_2041.jpg"}
{"public_key": "MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAE"}
{"api_key_id": "k7Hq29xLm4", "secret_arn": "arn:aws:secretsmanager:eu-west-1:1:secret:db-AbC123"}
{"session_id": "9b74c9897bac770ffc029102a200c5de", "sessionId": "Zk3Lq8Vx2Nw7Rt5Yb1Mc9Hd4"}
{"token_url": "https://example.com/oauth2/token", "password_min_length": 12}
{"password_changed_at": "2026-01-05T10:00:00Z", "secretary": "Ann Lee", "author": "ann1990x"}
{"token": "USDC", "token_address": "0xA0b86991c6218b36c1d19D4a2e9Eb0cE3606eB48"}
{"pass": 12, "fail": 1, "boarding_pass": "BP12345X", "pin": 13}
--- PASS: TestLogin2 (0.01s)
tokenizer=cl100k_base
{"fastmcp.component.key": "tool:get_air_quality@", "sid": "SM9b74c9897bac770ffc029102a200c5de"}
Done. PASS=41 WARN=0
git push -u origin:main && date -u +%Y-%m-%d
{"secret": "prod/db/password"}
token = b64encode(pair).decode()
the access token (fetched once) is cached
The password is case-sensitive.
fetch(url, {credentials: "include"})
commit 9fceb02d0ae598e95dc970b74767f19372d61af8
pip install sk-learn-compatible-estimators
-----BEGIN PUBLIC KEY-----¶MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAE¶-----END PUBLIC KEY-----
The file must start with -----BEGIN PRIVATE KEY----- and be in PEM format
{"properties": {"api_key": {"type": "string", "description": "Your API key", "minLength": 32}}}
{"name": "password", "in": "query", "required": true, "schema": {"type": "string", "format": "password"}}
{"properties": {"password": {"title": "Password", "maxLength": 64, "pattern": "^[A-Za-z0-9]{8,}$"}}}
login(email: String!, password: String!): AuthPayload
'password' => 'required|string|min:8',
"generate-password": "^1.7.1", "cookie": "~0.6.0"
password: ((db.password))
"DbPassword": "@Microsoft.KeyVault(SecretName=db)"
gcloud secrets versions access latest --secret=webhook-prod
REFRESH_TOKEN = "refresh_token"
const RESET_PASSWORD = 'auth/RESET_PASSWORD';
{"password": "Mot de passe", "apiKey": "API Key"}
- textbox "Password" [ref=e5]¶- link "Forgot password?" [ref=e6]
Set-Cookie: locale=en-GB; Path=/; Max-Age=31536000
Cache restored from key: Linux-pip-9b74c9897bac770ffc029102a200c5de
gpg --recv-keys 0A1B2C3D4E5F60718293A4B5C6D7E8F901234567
private_key: ed25519.Ed25519PrivateKey,
Store the password as PBKDF2-SHA256
"{user}:{password}@{host}"
Token refresh failed, request id 9b74c9897bac770ffc029102a200c5de
Agent: Do you remember your password?¶Customer: no, my booking is XK42PQ
Password:¶Login incorrect
| Setting | Password |¶|---|---|¶| Rotation | yearly |
user,password_changed,role¶ann,2026-01-01,admin
boto3.client("route53", "us-east-1")
mysql -u app -p shop2024
mkdir -p Build2026
github.com/golang-jwt/jwt/v5 v5.2.1 h1:Qm9yaW5nQ2hlY2tzdW1PZkFNb2R1bGUxMjM0NTY3ODk=
System.Core, Version=3.5.0.0, PublicKeyToken=b77a5c561934e089
pg_dump --no-password orders
rg "secret=|token=" deploy/
<label class="sk-toggleable__control--hidden">
sshpass -p "$SSH_PASS" scp a.tgz deploy@web1:/tmp/
""")
