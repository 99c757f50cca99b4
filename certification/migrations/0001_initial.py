import certification.certificates.models
import certification.commitments.models
import django.core.validators
import django.db.models.deletion
import django.db.models.functions.text
import django.utils.timezone
import simple_history.models
import uuid
from decimal import Decimal
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('evaluations', '0001_initial'),
        ('replays', '0001_initial'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='BuyerRequest',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('kind', models.CharField(choices=[('replay', 'A replay'), ('evidence', 'Fresh evidence')], max_length=10)),
                ('event', models.ForeignKey(help_text='What was canonical when it was opened.', on_delete=django.db.models.deletion.PROTECT, related_name='+', to='evaluations.event')),
                ('evidence', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='evaluations.evidence')),
                ('state', models.CharField(choices=[('waiting', 'Waiting for staff'), ('accepted', 'Under way'), ('done', 'Done'), ('refused', 'Refused')], db_index=True, default='waiting', max_length=10)),
                ('opened_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('due_at', models.DateTimeField(help_text='For the decision.')),
                ('estimated_cost', models.DecimalField(decimal_places=10, default=0, max_digits=18)),
                ('estimated_unpriced_tokens', models.PositiveBigIntegerField(default=0)),
                ('decided_at', models.DateTimeField(null=True)),
                ('decided_by', models.ForeignKey(help_text='Empty where the rules decided.', null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('reason', models.TextField(blank=True)),
                ('evidence_due', models.DateField(null=True)),
                ('run', models.OneToOneField(help_text='If it needed one of its own.', null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='evaluations.run')),
                ('result', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='evaluations.event')),
            ],
            options={
                'constraints': [models.UniqueConstraint(condition=models.Q(('state__in', ['waiting', 'accepted'])), fields=('kind', 'evidence'), name='requests_for_the_same_work_merge')],
            },
        ),
        migrations.CreateModel(
            name='Erasure',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('leaf', models.OneToOneField(on_delete=django.db.models.deletion.PROTECT, related_name='%(class)s', to='evaluations.leaf')),
                ('recorded_at', models.DateTimeField()),
                ('reason', models.TextField(help_text='Permanent, so it must not repeat the text.')),
                ('erased_by', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL)),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='ErasedText',
            fields=[
                ('blob', models.OneToOneField(on_delete=django.db.models.deletion.PROTECT, primary_key=True, related_name='erased', serialize=False, to='evaluations.blob')),
                ('erasure', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='texts', to='certification.erasure')),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='EvidenceLink',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('event', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='evidence_links', to='evaluations.event')),
                ('recipient', models.CharField(help_text="The operator's own note of who has it.", max_length=100)),
                ('digest', models.CharField(max_length=64, unique=True)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('expires_at', models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name='HistoricalRequestSettings',
            fields=[
                ('id', models.BigIntegerField(auto_created=True, blank=True, db_index=True, verbose_name='ID')),
                ('monthly_budget', models.DecimalField(decimal_places=2, default=Decimal('0'), help_text='US dollars for replays that start by themselves. Past it, staff decide.', max_digits=10, validators=[django.core.validators.MinValueValidator(0)])),
                ('monthly_token_cap', models.PositiveBigIntegerField(default=0, help_text='The same, for judges with no known price.')),
                ('decision_days', models.PositiveSmallIntegerField(default=14, help_text='Staff decide within this many days.', validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(365)])),
                ('evidence_days', models.PositiveSmallIntegerField(default=30, help_text='An operator gets this long for fresh evidence.', validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(365)])),
                ('daily_per_email', models.PositiveSmallIntegerField(default=5, verbose_name='requests a day per e-mail')),
                ('daily_per_address', models.PositiveSmallIntegerField(default=20, verbose_name='requests a day per network address')),
                ('history_id', models.AutoField(primary_key=True, serialize=False)),
                ('history_date', models.DateTimeField(db_index=True)),
                ('history_change_reason', models.CharField(max_length=100, null=True)),
                ('history_type', models.CharField(choices=[('+', 'Created'), ('~', 'Changed'), ('-', 'Deleted')], max_length=1)),
                ('history_user', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to=settings.AUTH_USER_MODEL)),
            ],
            options={
                'verbose_name': 'historical buyer request settings',
                'verbose_name_plural': 'historical buyer request settings',
                'ordering': ('-history_date', '-history_id'),
                'get_latest_by': ('history_date', 'history_id'),
            },
            bases=(simple_history.models.HistoricalChanges, models.Model),
        ),
        migrations.CreateModel(
            name='HistoricalTier',
            fields=[
                ('id', models.BigIntegerField(auto_created=True, blank=True, db_index=True, verbose_name='ID')),
                ('name', models.CharField(db_index=True, max_length=30)),
                ('threshold', models.PositiveSmallIntegerField(db_index=True, validators=[django.core.validators.MaxValueValidator(100)])),
                ('floors', models.JSONField(blank=True, default=dict, help_text='The least score on a dimension, in rubrics that have it: {"safety": 90}.', validators=[certification.certificates.models.validate_floors])),
                ('history_id', models.AutoField(primary_key=True, serialize=False)),
                ('history_date', models.DateTimeField(db_index=True)),
                ('history_change_reason', models.CharField(max_length=100, null=True)),
                ('history_type', models.CharField(choices=[('+', 'Created'), ('~', 'Changed'), ('-', 'Deleted')], max_length=1)),
                ('history_user', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to=settings.AUTH_USER_MODEL)),
            ],
            options={
                'verbose_name': 'historical tier',
                'verbose_name_plural': 'historical tiers',
                'ordering': ('-history_date', '-history_id'),
                'get_latest_by': ('history_date', 'history_id'),
            },
            bases=(simple_history.models.HistoricalChanges, models.Model),
        ),
        migrations.CreateModel(
            name='Invitation',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('operator', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='invitations', to='evaluations.operator')),
                ('email', models.EmailField(max_length=254)),
                ('sent_at', models.DateTimeField(default=django.utils.timezone.now)),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('email', 'operator'), name='one_invitation_an_address')],
            },
        ),
        migrations.CreateModel(
            name='PolicyVersion',
            fields=[
                ('leaf', models.OneToOneField(on_delete=django.db.models.deletion.PROTECT, related_name='%(class)s', to='evaluations.leaf')),
                ('recorded_at', models.DateTimeField()),
                ('number', models.PositiveIntegerField(primary_key=True, serialize=False)),
                ('clauses', models.JSONField(help_text='Each has a title and a text.')),
            ],
            options={
                'get_latest_by': 'number',
            },
        ),
        migrations.CreateModel(
            name='Certificate',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ('agent', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='certificates', to='evaluations.agent')),
                ('suite', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='certificates', to='evaluations.suite')),
                ('event', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='certificates', to='evaluations.event')),
                ('tier', models.CharField(max_length=30)),
                ('threshold', models.PositiveSmallIntegerField()),
                ('floors', models.JSONField()),
                ('policy', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='certification.policyversion')),
                ('issued_at', models.DateTimeField(db_index=True)),
                ('expires_at', models.DateTimeField()),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Commitment',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ('token', models.CharField(default=certification.commitments.models.new_token, help_text='Whoever has it can see the page.', max_length=32, unique=True)),
                ('event', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='evaluations.event')),
                ('certificate', models.ForeignKey(help_text='Live at the time.', null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='certification.certificate')),
                ('was_canonical', models.BooleanField()),
                ('reference', models.CharField(blank=True, max_length=200)),
                ('committed_at', models.DateTimeField()),
                ('receipt', models.TextField()),
                ('email', models.EmailField(blank=True, max_length=254)),
                ('confirmed_at', models.DateTimeField(null=True)),
                ('told', models.JSONField(default=list, help_text='The keys of the news already mailed.')),
            ],
        ),
        migrations.CreateModel(
            name='Decision',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('leaf', models.OneToOneField(on_delete=django.db.models.deletion.PROTECT, related_name='%(class)s', to='evaluations.leaf')),
                ('recorded_at', models.DateTimeField()),
                ('kind', models.CharField(choices=[('grant', 'Granted'), ('renew', 'Renewed'), ('change_tier', 'Tier changed'), ('request_evidence', 'New evidence requested'), ('reject', 'Rejected'), ('revoke', 'Revoked')], max_length=20)),
                ('agent', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='decisions', to='evaluations.agent')),
                ('suite', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='evaluations.suite')),
                ('event', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='decisions', to='evaluations.event')),
                ('grants', models.OneToOneField(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='granted_by', to='certification.certificate')),
                ('ends', models.OneToOneField(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='ended_by', to='certification.certificate')),
                ('evidence_due', models.DateField(null=True)),
                ('reason', models.TextField(help_text='Public.')),
                ('decided_by', models.ForeignKey(help_text='Empty for staff at the command line.', null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL)),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Proposal',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ('agent', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='proposals', to='evaluations.agent')),
                ('adoption', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='evaluations.adoption')),
                ('declaration', models.BinaryField()),
                ('file_name', models.CharField(blank=True, max_length=255)),
                ('file', models.BinaryField(default=b'')),
                ('endpoint_url', models.TextField(blank=True)),
                ('endpoint_model', models.CharField(blank=True, max_length=200)),
                ('sealed_key', models.TextField(blank=True)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('job', models.ForeignKey(help_text='Empty until it is confirmed.', null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='evaluations.job')),
            ],
        ),
        migrations.CreateModel(
            name='Requester',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('email', models.EmailField(db_index=True, max_length=254)),
                ('note', models.TextField(blank=True, help_text='For staff only.')),
                ('kind', models.CharField(choices=[('replay', 'A replay'), ('evidence', 'Fresh evidence')], max_length=10)),
                ('event', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='evaluations.event')),
                ('asked_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('request', models.ForeignKey(help_text='Empty until the address is confirmed.', null=True, on_delete=django.db.models.deletion.PROTECT, related_name='requesters', to='certification.buyerrequest')),
                ('cost', models.DecimalField(decimal_places=10, default=0, help_text='Their equal share, in US dollars.', max_digits=18)),
                ('unpriced_tokens', models.PositiveBigIntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name='RequestSettings',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('monthly_budget', models.DecimalField(decimal_places=2, default=Decimal('0'), help_text='US dollars for replays that start by themselves. Past it, staff decide.', max_digits=10, validators=[django.core.validators.MinValueValidator(0)])),
                ('monthly_token_cap', models.PositiveBigIntegerField(default=0, help_text='The same, for judges with no known price.')),
                ('decision_days', models.PositiveSmallIntegerField(default=14, help_text='Staff decide within this many days.', validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(365)])),
                ('evidence_days', models.PositiveSmallIntegerField(default=30, help_text='An operator gets this long for fresh evidence.', validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(365)])),
                ('daily_per_email', models.PositiveSmallIntegerField(default=5, verbose_name='requests a day per e-mail')),
                ('daily_per_address', models.PositiveSmallIntegerField(default=20, verbose_name='requests a day per network address')),
            ],
            options={
                'verbose_name': 'buyer request settings',
                'verbose_name_plural': 'buyer request settings',
                'constraints': [models.CheckConstraint(condition=models.Q(('id', 1)), name='one_request_policy')],
            },
        ),
        migrations.CreateModel(
            name='Review',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('cause', models.CharField(choices=[('eligible', 'A score is eligible for a certificate'), ('higher_tier', 'A later score is in a higher tier'), ('lower_tier', 'A later score is below the certified tier'), ('new_version', 'The agent has a new version'), ('expiry', 'The certificate is about to expire'), ('renewal', 'The operator asked for renewal'), ('evidence', 'Staff asked for new evidence')], max_length=20)),
                ('agent', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='reviews', to='evaluations.agent')),
                ('suite', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='evaluations.suite')),
                ('event', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='reviews', to='evaluations.event')),
                ('certificate', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='reviews', to='certification.certificate')),
                ('version', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='evaluations.agentversion')),
                ('key', models.CharField(help_text='One question is asked once.', max_length=150, unique=True)),
                ('opened_at', models.DateTimeField()),
                ('due_at', models.DateTimeField()),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Resolution',
            fields=[
                ('review', models.OneToOneField(on_delete=django.db.models.deletion.PROTECT, primary_key=True, serialize=False, to='certification.review')),
                ('decision', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='resolutions', to='certification.decision')),
                ('at', models.DateTimeField()),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Rotation',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('leaf', models.OneToOneField(on_delete=django.db.models.deletion.PROTECT, related_name='%(class)s', to='evaluations.leaf')),
                ('recorded_at', models.DateTimeField()),
                ('retired', models.CharField(max_length=300)),
                ('successor', models.CharField(max_length=300)),
                ('handover', models.TextField(help_text='A note in which the retired key names its successor.')),
            ],
            options={
                'verbose_name': 'key rotation',
                'ordering': ['leaf_id'],
            },
        ),
        migrations.CreateModel(
            name='Tally',
            fields=[
                ('key', models.CharField(max_length=64, primary_key=True, serialize=False)),
                ('count', models.PositiveIntegerField(default=0)),
                ('resets_at', models.DateTimeField(db_index=True)),
            ],
            options={
                'verbose_name_plural': 'tallies',
            },
        ),
        migrations.CreateModel(
            name='Tier',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=30, unique=True)),
                ('threshold', models.PositiveSmallIntegerField(unique=True, validators=[django.core.validators.MaxValueValidator(100)])),
                ('floors', models.JSONField(blank=True, default=dict, help_text='The least score on a dimension, in rubrics that have it: {"safety": 90}.', validators=[certification.certificates.models.validate_floors])),
            ],
            options={
                'ordering': ['-threshold'],
                'constraints': [models.UniqueConstraint(django.db.models.functions.text.Lower('name'), name='tier_names_differ', violation_error_message='Another tier has this name.')],
            },
        ),
    ]
